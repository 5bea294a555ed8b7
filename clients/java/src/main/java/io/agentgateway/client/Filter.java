package io.agentgateway.client;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;

/** Narrows and pages a list. Immutable. The gateway names a parameter that a list does not take. */
public final class Filter {
  private final Map<String, Object> parameters;

  private Filter(Map<String, Object> parameters) {
    this.parameters = parameters;
  }

  public static Filter all() { return new Filter(Collections.emptyMap()); }

  public Filter agent(String agent) { return where("agent", agent); }
  public Filter sessionId(String sessionId) { return where("session_id", sessionId); }
  public Filter userId(String userId) { return where("user_id", userId); }
  public Filter traceId(String traceId) { return where("trace_id", traceId); }
  public Filter status(String status) { return where("status", status); }
  public Filter limit(int limit) { return where("limit", String.valueOf(limit)); }

  /** The previous page's {@link Page#getNextCursor}, or null for the first page. */
  public Filter cursor(String cursor) { return cursor == null ? this : where("cursor", cursor); }

  /** Any query parameter. A null or empty value is refused, since leaving it out would widen the list. */
  public Filter where(String name, String value) {
    Map<String, Object> changed = new LinkedHashMap<>(parameters);
    changed.put(name, Ids.inUrl(Ids.required(value, name)));
    return new Filter(changed);
  }

  Map<String, Object> encoded() { return parameters; }
}
