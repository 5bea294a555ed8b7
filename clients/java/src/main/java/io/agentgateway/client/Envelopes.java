package io.agentgateway.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import feign.RequestTemplate;
import feign.Response;
import feign.Util;
import feign.codec.EncodeException;
import java.io.IOException;
import java.lang.reflect.Type;
import java.time.Duration;
import java.util.UUID;

/** Writes requests, and takes replies out of the gateway's envelope. */
final class Envelopes {
  private Envelopes() {}

  static void encode(Object body, Type type, RequestTemplate template) {
    try {
      if (body instanceof Document && ((Document) body).isFile()) {
        String boundary = UUID.randomUUID().toString();
        template.header("Content-Type", "multipart/form-data; boundary=" + boundary);
        template.body(((Document) body).form(boundary), null);
      } else {
        template.header("Content-Type", "application/json").body(Json.MAPPER.writeValueAsBytes(body), UTF_8);
      }
    } catch (IOException error) {
      throw new EncodeException("The request cannot be written as JSON.", error);
    }
  }

  static Object decode(Response response, Type type) throws IOException {
    if (type == byte[].class) return bytesOf(response);
    JsonNode data = read(response).path("data");
    if (!data.isObject()) throw new IOException("The reply is not the gateway's envelope.");
    return Json.MAPPER.convertValue(data, Json.MAPPER.constructType(type));
  }

  /** HttpURLConnection takes a connection that was cut for the end of the body. */
  private static byte[] bytesOf(Response response) throws IOException {
    byte[] bytes = Util.toByteArray(response.body().asInputStream());
    Integer length = response.body().length();
    if (length != null && bytes.length < length) throw new IOException("The download was cut off.");
    return bytes;
  }

  /** A missing node when there is no body or it is not JSON. */
  static JsonNode read(Response response) throws IOException {
    if (response.body() == null) return MissingNode.getInstance();
    try {
      return Json.MAPPER.readTree(response.body().asInputStream());
    } catch (JsonProcessingException notJson) {
      return MissingNode.getInstance();
    }
  }

  static Run runOf(JsonNode envelope) {
    JsonNode data = envelope.path("data");
    return data.has("run_id") ? Json.MAPPER.convertValue(data, Run.class) : null;
  }

  static GatewayException errorOf(JsonNode envelope, Duration retryAfter) {
    return new GatewayException(
        envelope.path("code").asInt(),
        envelope.path("error").asText(),
        envelope.path("message").asText(),
        envelope.path("trace_id").textValue(),
        retryAfter,
        runOf(envelope));
  }
}
