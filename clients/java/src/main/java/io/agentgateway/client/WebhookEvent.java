package io.agentgateway.client;

import java.time.Instant;
import java.util.Map;

/** A verified webhook. It may arrive more than once, and out of order. */
@Wire
public final class WebhookEvent {
  private String id;
  private String type;
  private Instant timestamp;
  private String tenant;
  private Map<String, Object> data;

  /** The same on every delivery of this event. */
  public String getId() { return id; }

  /** approval.requested, approval.resolved, question.asked or run.finished. More may be added. */
  public String getType() { return type; }

  public Instant getTimestamp() { return timestamp; }
  public String getTenant() { return tenant; }
  public Map<String, Object> getData() { return data; }

  /** Null unless the event is about a run. */
  public Run getRun() {
    return type.startsWith("run.") ? Json.MAPPER.convertValue(data, Run.class) : null;
  }

  /** Null unless the event is about an approval or a question. */
  public Approval getApproval() {
    boolean pause = type.startsWith("approval.") || type.startsWith("question.");
    return pause ? Json.MAPPER.convertValue(data, Approval.class) : null;
  }

  WebhookEvent withId(String id) {
    this.id = id;
    return this;
  }
}
