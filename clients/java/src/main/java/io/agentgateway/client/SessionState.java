package io.agentgateway.client;

import java.util.Collections;
import java.util.Map;

/** What a session remembers besides its messages. */
@Wire
public final class SessionState {
  private String sessionId;
  private Map<String, Object> state = Collections.emptyMap();
  private String summary;

  public String getSessionId() { return sessionId; }

  /** The variables that tools and the model have set. */
  public Map<String, Object> getState() { return state; }

  /** What the model is told of the turns that no longer fit its window. */
  public String getSummary() { return summary; }
}
