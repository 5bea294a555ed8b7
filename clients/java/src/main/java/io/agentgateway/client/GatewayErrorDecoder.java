package io.agentgateway.client;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import feign.Response;
import feign.codec.ErrorDecoder;
import java.io.IOException;
import java.time.Duration;
import java.util.Collection;

/** Makes a {@link GatewayException} of any reply that is not a 2xx, whether or not it has the gateway's body. */
public final class GatewayErrorDecoder implements ErrorDecoder {
  @Override
  public GatewayException decode(String methodKey, Response response) {
    int status = response.status();
    String seconds = header(response, "Retry-After");
    Duration retryAfter =
        seconds != null && seconds.matches("\\d{1,9}") ? Duration.ofSeconds(Long.parseLong(seconds)) : null;
    JsonNode envelope = bodyOf(response);
    if (envelope.path("code").asInt() / 100 == status && envelope.path("error").isTextual()) {
      return Envelopes.errorOf(envelope, retryAfter);
    }
    // HttpURLConnection drops the body of a 401 to a POST. The headers still name the error.
    String error = header(response, "X-Error");
    String message = error == null
        ? "HTTP " + status + " without the gateway's envelope. Check the URL, and any proxy on the way."
        : "HTTP " + status + (status == 401 ? ". Check the API key or token." : ", whose body was lost.");
    int code = status == 401 && "unauthorized".equals(error) ? 40101 : status * 100;
    String name = error == null ? GatewayException.HTTP_ERROR : error;
    return new GatewayException(code, name, message, header(response, "X-Trace-Id"), retryAfter, null);
  }

  private static JsonNode bodyOf(Response response) {
    try {
      return Envelopes.read(response);
    } catch (IOException lost) {
      return MissingNode.getInstance();
    }
  }

  private static String header(Response response, String name) {
    Collection<String> values = response.headers().get(name);
    return values == null || values.isEmpty() ? null : values.iterator().next();
  }
}
