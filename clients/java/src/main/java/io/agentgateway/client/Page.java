package io.agentgateway.client;

import java.util.Collections;
import java.util.List;

/** One page of a list. */
@Wire
public final class Page<T> {
  private List<T> items = Collections.emptyList();
  private String nextCursor;

  public List<T> getItems() { return items; }

  /** For {@link Filter#cursor}. Null on the last page. */
  public String getNextCursor() { return nextCursor; }
}
