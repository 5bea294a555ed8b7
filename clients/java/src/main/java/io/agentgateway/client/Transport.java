package io.agentgateway.client;

import feign.Capability;
import feign.Client;
import feign.Request;
import feign.Response;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Supplier;
import java.util.regex.Pattern;

/**
 * Sits below Feign's logging, which would otherwise print the credentials and buffer a stream whole. Public only
 * because Feign calls it by reflection.
 */
public final class Transport implements Capability {
  private static final Pattern TOKEN = Pattern.compile("[!-~]+");

  private final Supplier<String> token;
  private final Supplier<String> traceparent;

  Transport(Supplier<String> token, Supplier<String> traceparent) {
    this.token = token;
    this.traceparent = traceparent;
  }

  @Override
  public Client enrich(Client client) {
    return (request, options) -> {
      Response response = client.execute(withHeaders(request), withoutRedirects(options));
      if (!(options instanceof EventSource) || response.status() != 200) return response;
      ((EventSource) options).open(response.body());
      return response.toBuilder().body(new byte[0]).build();
    };
  }

  private Request withHeaders(Request request) {
    Map<String, Collection<String>> headers = new LinkedHashMap<>(request.headers());
    String bearer = token.get();
    if (bearer != null && !bearer.trim().isEmpty()) headers.put("Authorization", authorization(bearer.trim()));
    String trace = traceparent.get();
    if (trace != null) headers.put("traceparent", Collections.singleton(trace));
    return Request.create(
        request.httpMethod(), request.url(), headers, request.body(), request.charset(), request.requestTemplate());
  }

  /** Checked here, since the HTTP client's own complaint would quote the secret. */
  private static Collection<String> authorization(String bearer) {
    if (TOKEN.matcher(bearer).matches()) return Collections.singleton("Bearer " + bearer);
    throw new IllegalArgumentException("The API key or token must be printable ASCII, without spaces or \"Bearer\".");
  }

  /** Following one would turn a POST into a GET, and could take the credentials elsewhere. */
  private static Request.Options withoutRedirects(Request.Options options) {
    return new Request.Options(
        options.connectTimeout(),
        options.connectTimeoutUnit(),
        options.readTimeout(),
        options.readTimeoutUnit(),
        false);
  }
}
