package io.agentgateway.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import feign.Request;
import feign.Response;
import feign.Util;
import java.io.BufferedReader;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/**
 * One connection's server-sent events. Feign hands a call's options to the HTTP client untouched, so this is how
 * {@link Transport} gets the open body past Feign's logging.
 */
public final class EventSource extends Request.Options implements Closeable {
  private Response.Body body;
  private BufferedReader lines;

  /** The gateway sends a heartbeat every 15 s, so three missed ones mean a dead connection. */
  public EventSource() {
    super(5, TimeUnit.SECONDS, 45, TimeUnit.SECONDS, false);
  }

  void open(Response.Body body) throws IOException {
    this.body = body;
    if (body != null) lines = new BufferedReader(new InputStreamReader(body.asInputStream(), UTF_8));
  }

  /** The next whole event, or null when the connection has ended. */
  public Event next() throws IOException {
    Map<String, String> fields = new HashMap<>();
    for (String line; lines != null && (line = lines.readLine()) != null; ) {
      if (line.isEmpty() && fields.containsKey("data")) return new Event(fields);
      // Every payload is one line of JSON. A comment is a field without a name.
      String[] field = line.split(": ?", 2);
      if (field.length == 2) fields.put(field[0], field[1]);
    }
    return null;
  }

  @Override
  public void close() {
    Util.ensureClosed(body);
  }

  public static final class Event {
    public final String type;
    /** Only stored steps have one. */
    public final String id;
    public final JsonNode data;

    private Event(Map<String, String> fields) throws IOException {
      type = fields.getOrDefault("event", "message");
      id = fields.get("id");
      data = Json.MAPPER.readTree(fields.get("data"));
    }
  }
}
