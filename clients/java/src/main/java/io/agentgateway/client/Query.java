package io.agentgateway.client;

import com.fasterxml.jackson.annotation.JsonValue;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/** A message for an agent. Immutable: each method returns a changed copy. */
public final class Query {
  private final Map<String, Object> fields;
  private final String idempotencyKey;

  private Query(Map<String, Object> fields, String idempotencyKey) {
    this.fields = fields;
    this.idempotencyKey = idempotencyKey;
  }

  public static Query of(String content) {
    return new Query(Collections.singletonMap("content", content), null);
  }

  /** Turns of one session share their memory. The gateway makes one up when there is none. */
  public Query sessionId(String sessionId) { return with("session_id", sessionId); }

  public Query agent(String agent) { return with("agent", agent); }
  public Query userId(String userId) { return with("user_id", userId); }
  public Query timeZone(ZoneId zone) { return with("time_zone", zone.getId()); }

  /** Returned with the run, and given to tools. */
  public Query metadata(Map<String, ?> metadata) {
    return with("metadata", Json.MAPPER.convertValue(metadata, Json.MAP));
  }

  /** With attachments, the content may be null. */
  public Query attachments(List<Attachment> attachments) { return with("attachments", new ArrayList<>(attachments)); }

  public Query attachments(Attachment... attachments) { return attachments(Arrays.asList(attachments)); }

  /** Asks for an answer that {@link Run#getStructured(Class)} can bind to this class. */
  public Query outputSchema(Class<?> type) { return with("output_schema", Schemas.of(type)); }

  public Query outputSchema(Map<String, ?> jsonSchema) {
    return with("output_schema", Json.MAPPER.convertValue(jsonSchema, Json.MAP));
  }

  /** Return the run as it is after this long, even if it is still in progress. */
  public Query waitSeconds(int seconds) { return with("wait_seconds", seconds); }

  /** Cancel a run that waits for approval, and go on with this message. */
  public Query supersede() { return with("supersede", true); }

  /** Your own name for this request, such as a ticket's id. It makes your retries safe too, even after a restart. */
  public Query idempotencyKey(String key) { return new Query(fields, key); }

  @JsonValue
  Map<String, Object> fields() { return fields; }

  String userId() { return (String) fields.get("user_id"); }
  boolean limitsWait() { return fields.containsKey("wait_seconds"); }
  String keyOrNew() { return idempotencyKey == null ? UUID.randomUUID().toString() : idempotencyKey; }

  private Query with(String name, Object value) {
    Map<String, Object> changed = new LinkedHashMap<>(fields);
    changed.put(name, value);
    return new Query(changed, idempotencyKey);
  }
}
