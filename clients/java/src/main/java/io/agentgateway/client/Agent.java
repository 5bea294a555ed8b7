package io.agentgateway.client;

import com.fasterxml.jackson.annotation.JsonProperty;
import java.util.Collections;
import java.util.List;

/** An agent that can be asked. */
@Wire
public final class Agent {
  private String name;
  private String description;
  private List<String> tools = Collections.emptyList();
  @JsonProperty("default") private boolean isDefault;

  public String getName() { return name; }
  public String getDescription() { return description; }
  public List<String> getTools() { return tools; }

  /** It answers when a query names no agent. */
  public boolean isDefault() { return isDefault; }
}
