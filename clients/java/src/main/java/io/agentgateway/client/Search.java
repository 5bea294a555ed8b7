package io.agentgateway.client;

import java.util.Map;

/** A search of a knowledge base. Immutable. */
@Wire
public final class Search {
  private final String query;
  private final Integer topK;
  private final Map<String, Object> filter;
  private final String userId;

  private Search(String query, Integer topK, Map<String, Object> filter, String userId) {
    this.query = query;
    this.topK = topK;
    this.filter = filter;
    this.userId = userId;
  }

  public static Search of(String query) { return new Search(query, null, null, null); }

  public Search topK(int topK) { return new Search(query, topK, filter, userId); }

  /** Each field of a document's metadata must equal the value, or one of the list. */
  public Search filter(Map<String, ?> filter) {
    return new Search(query, topK, Json.MAPPER.convertValue(filter, Json.MAP), userId);
  }

  Search userId(String userId) { return new Search(query, topK, filter, userId); }
}
