package io.agentgateway.client;

import java.util.Collections;
import java.util.List;

/** What a search of a knowledge base found. */
@Wire
public final class SearchResult {
  private List<Source> items = Collections.emptyList();
  private boolean degraded;

  /** The best first. */
  public List<Source> getItems() { return items; }

  /** A model that ranks did not answer, so the order is a simpler one. */
  public boolean isDegraded() { return degraded; }
}
