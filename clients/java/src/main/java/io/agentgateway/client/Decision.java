package io.agentgateway.client;

/** A person's answer to an approval. */
@Wire
public final class Decision {
  private final String decision;
  private final String reason;
  private final Integer waitSeconds;

  private Decision(String decision, String reason, Integer waitSeconds) {
    this.decision = decision;
    this.reason = reason;
    this.waitSeconds = waitSeconds;
  }

  public static Decision approve() { return new Decision("approve", null, null); }
  public static Decision deny() { return new Decision("deny", null, null); }

  /** Kept on the record. The model reads a denial's. */
  public Decision reason(String reason) { return new Decision(decision, reason, waitSeconds); }

  /** Return the run as it is after this long, even if it is still in progress. */
  public Decision waitSeconds(int seconds) { return new Decision(decision, reason, seconds); }

  boolean limitsWait() { return waitSeconds != null; }
}
