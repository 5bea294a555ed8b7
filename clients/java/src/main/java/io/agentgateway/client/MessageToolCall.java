package io.agentgateway.client;

import java.util.Collections;
import java.util.Map;

/** A call as the model made it. */
@Wire
public final class MessageToolCall {
  private String id;
  private String name;
  private Map<String, Object> arguments = Collections.emptyMap();

  public String getId() { return id; }
  public String getName() { return name; }
  public Map<String, Object> getArguments() { return arguments; }
}
