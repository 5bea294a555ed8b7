package io.agentgateway.client;

import java.util.Collections;
import java.util.Map;

/** A stage of a workflow, or a call of one agent by another. */
@Wire
public final class Stage {
  private String name;
  private String agent;
  private String sender;
  private String status;
  private String content;
  private Map<String, Object> structured;
  private Map<String, Object> metadata = Collections.emptyMap();
  private String stopReason;
  private String instructionsVersion;
  private String error;
  private Usage usage;

  /** Its path, such as analysts/2. */
  public String getName() { return name; }

  public String getAgent() { return agent; }
  public String getSender() { return sender; }

  /** running, completed, skipped or failed. */
  public String getStatus() { return status; }

  public String getContent() { return content; }
  public Map<String, Object> getStructured() { return structured; }
  public Map<String, Object> getMetadata() { return metadata; }
  public String getStopReason() { return stopReason; }
  public String getInstructionsVersion() { return instructionsVersion; }
  public String getError() { return error; }
  public Usage getUsage() { return usage; }
}
