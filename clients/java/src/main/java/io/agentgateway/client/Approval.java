package io.agentgateway.client;

import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/** A call that waits for a decision, or a question from the agent. */
@Wire
public final class Approval {
  private String id;
  private String kind;
  private String status;
  private String runId;
  private String sessionId;
  private String userId;
  private String agent;
  private String tool;
  private Map<String, Object> arguments = Collections.emptyMap();
  private String reasoning;
  private String warning;
  private String question;
  private List<String> options = Collections.emptyList();
  private Instant createdAt;
  private Instant expiresAt;
  private Instant decidedAt;
  private String decidedBy;
  private String reason;

  public String getId() { return id; }

  /** approval or question. */
  public String getKind() { return kind; }

  /** pending, approved, denied, expired, answered or cancelled. */
  public String getStatus() { return status; }

  public String getRunId() { return runId; }
  public String getSessionId() { return sessionId; }
  public String getUserId() { return userId; }
  public String getAgent() { return agent; }
  public String getTool() { return tool; }

  /** Exactly what will be sent. Numbers are Integer, Long, BigInteger or BigDecimal. */
  public Map<String, Object> getArguments() { return arguments; }

  public String getReasoning() { return reasoning; }

  /** Show it to the approver: an earlier call of this tool may have taken effect. Otherwise null. */
  public String getWarning() { return warning; }

  public String getQuestion() { return question; }
  public List<String> getOptions() { return options; }
  public Instant getCreatedAt() { return createdAt; }
  public Instant getExpiresAt() { return expiresAt; }
  public Instant getDecidedAt() { return decidedAt; }
  public String getDecidedBy() { return decidedBy; }
  public String getReason() { return reason; }
}
