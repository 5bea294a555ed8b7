package io.agentgateway.client;

import java.time.Instant;

/** A fact that an agent keeps about a user. */
@Wire
public final class Memory {
  private String id;
  private String text;
  private Instant updatedAt;

  public String getId() { return id; }
  public String getText() { return text; }
  public Instant getUpdatedAt() { return updatedAt; }
}
