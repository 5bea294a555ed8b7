package io.agentgateway.client;

import java.time.Instant;
import java.util.Map;

/** One entry of the audit trail. What does not apply is null. */
@Wire
public final class AuditEvent {
  private String id;
  private Instant at;
  private String type;
  private String tenant;
  private String userId;
  private String agent;
  private String sessionId;
  private String runId;
  private String traceId;
  private String credential;
  private String actorId;
  private String tool;
  private String callId;
  private String approvalId;
  private String status;
  private String reason;
  private Map<String, Object> arguments;
  private String argumentsCut;

  public String getId() { return id; }
  public Instant getAt() { return at; }

  /** Such as tool.finished or approval.resolved. */
  public String getType() { return type; }

  public String getTenant() { return tenant; }
  public String getUserId() { return userId; }
  public String getAgent() { return agent; }
  public String getSessionId() { return sessionId; }
  public String getRunId() { return runId; }
  public String getTraceId() { return traceId; }

  /** The key's name, or jwt. */
  public String getCredential() { return credential; }

  /** The user who decided, cancelled or deleted. */
  public String getActorId() { return actorId; }

  public String getTool() { return tool; }
  public String getCallId() { return callId; }
  public String getApprovalId() { return approvalId; }
  public String getStatus() { return status; }
  public String getReason() { return reason; }

  /** Masked. */
  public Map<String, Object> getArguments() { return arguments; }

  /** In place of arguments that were too long: the start of their JSON. */
  public String getArgumentsCut() { return argumentsCut; }
}
