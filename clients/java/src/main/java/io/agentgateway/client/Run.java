package io.agentgateway.client;

import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/** One turn of an agent. Statuses are text, since the gateway may add to them. */
@Wire
public final class Run {
  private String runId;
  private String sessionId;
  private String userId;
  private String traceId;
  private String agent;
  private String status;
  private String content;
  private Map<String, Object> structured;
  private List<Attachment> attachments = Collections.emptyList();
  private List<Source> sources = Collections.emptyList();
  private List<Stage> steps = Collections.emptyList();
  private String stopReason;
  private String instructionsVersion;
  private List<ToolCall> toolCalls = Collections.emptyList();
  private List<Approval> pending = Collections.emptyList();
  private Map<String, Object> metadata = Collections.emptyMap();
  private Instant createdAt;
  private Instant finishedAt;
  private RunError error;
  private Usage usage;
  private boolean degraded;

  public String getRunId() { return runId; }
  public String getSessionId() { return sessionId; }
  public String getUserId() { return userId; }
  public String getTraceId() { return traceId; }
  public String getAgent() { return agent; }

  /** queued, running, waiting, completed, failed or cancelled. */
  public String getStatus() { return status; }

  /** The answer. Null while the run is unfinished. */
  public String getContent() { return content; }

  public Map<String, Object> getStructured() { return structured; }
  public List<Attachment> getAttachments() { return attachments; }
  public List<Source> getSources() { return sources; }
  public List<Stage> getSteps() { return steps; }
  public String getStopReason() { return stopReason; }
  public String getInstructionsVersion() { return instructionsVersion; }
  public List<ToolCall> getToolCalls() { return toolCalls; }

  /** What a waiting run needs from a person. */
  public List<Approval> getPending() { return pending; }

  public Map<String, Object> getMetadata() { return metadata; }
  public Instant getCreatedAt() { return createdAt; }
  public Instant getFinishedAt() { return finishedAt; }
  public RunError getError() { return error; }
  public Usage getUsage() { return usage; }

  /** The content is the agent's fallback reply, or was made without some of its knowledge, memories or tools. */
  public boolean isDegraded() { return degraded; }

  public boolean isCompleted() { return "completed".equals(status); }
  public boolean isWaiting() { return "waiting".equals(status); }
  public boolean isInProgress() { return "queued".equals(status) || "running".equals(status); }

  /** The structured output as an instance of the class, or null when the run has none. */
  public <T> T getStructured(Class<T> type) {
    return Json.MAPPER.convertValue(structured, type);
  }
}
