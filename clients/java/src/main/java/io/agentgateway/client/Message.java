package io.agentgateway.client;

import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/** One message of a session's history. */
@Wire
public final class Message {
  private String role;
  private String content;
  private List<Attachment> attachments = Collections.emptyList();
  private List<Source> sources = Collections.emptyList();
  private String sender;
  private String receiver;
  private String stage;
  private String runId;
  private Instant createdAt;
  private List<MessageToolCall> toolCalls = Collections.emptyList();
  private String toolCallId;
  private String status;
  private Map<String, Object> metadata = Collections.emptyMap();

  /** user, assistant or tool. */
  public String getRole() { return role; }

  public String getContent() { return content; }
  public List<Attachment> getAttachments() { return attachments; }
  public List<Source> getSources() { return sources; }
  public String getSender() { return sender; }
  public String getReceiver() { return receiver; }
  public String getStage() { return stage; }
  public String getRunId() { return runId; }
  public Instant getCreatedAt() { return createdAt; }
  public List<MessageToolCall> getToolCalls() { return toolCalls; }
  public String getToolCallId() { return toolCallId; }

  /** Of a tool's result; see {@link ToolCall#getStatus}. */
  public String getStatus() { return status; }

  public Map<String, Object> getMetadata() { return metadata; }
}
