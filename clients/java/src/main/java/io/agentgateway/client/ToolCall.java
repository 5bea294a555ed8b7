package io.agentgateway.client;

/** What became of one call of a tool. */
@Wire
public final class ToolCall {
  private String name;
  private String status;

  public String getName() { return name; }

  /** ok, error, denied, not_run, or unknown: a write that may have taken effect. */
  public String getStatus() { return status; }
}
