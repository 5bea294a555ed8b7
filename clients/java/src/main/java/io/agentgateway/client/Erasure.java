package io.agentgateway.client;

/** What one request to erase a user removed. An earlier attempt, whose reply was lost, may have removed more. */
@Wire
public final class Erasure {
  private String userId;
  private int sessions;
  private int memories;

  public String getUserId() { return userId; }
  public int getSessions() { return sessions; }
  public int getMemories() { return memories; }
}
