package io.agentgateway.client;

import java.math.BigDecimal;

/** What a run's model calls took. */
@Wire
public final class Usage {
  private long inputTokens;
  private long outputTokens;
  private BigDecimal cost;
  private boolean estimated;

  public long getInputTokens() { return inputTokens; }
  public long getOutputTokens() { return outputTokens; }

  /** Null when the model has no price. */
  public BigDecimal getCost() { return cost; }

  /** The upstream reported no usage. */
  public boolean isEstimated() { return estimated; }
}
