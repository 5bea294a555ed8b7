package io.agentgateway.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import feign.Capability;
import feign.Client;
import feign.Request;
import feign.Response;
import feign.template.UriUtils;
import java.nio.charset.Charset;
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
  private static final String USER = "X-User-Id";
  private static final Pattern TOKEN = Pattern.compile("[!-~]+");
  private static final Pattern ASCII = Pattern.compile("\\p{ASCII}*");
  private static final Pattern LOST_IN_HEADER = Pattern.compile("^ | $|\\p{Cntrl}");

  private final Supplier<String> token;
  private final Supplier<String> traceparent;

  Transport(Supplier<String> token, Supplier<String> traceparent) {
    this.token = token;
    this.traceparent = traceparent;
  }

  @Override
  public Client enrich(Client client) {
    return (request, options) -> {
      Response response = client.execute(withHeaders(request, client), withoutRedirects(options));
      if (!(options instanceof EventSource) || response.status() != 200) return response;
      ((EventSource) options).open(response.body());
      return response.toBuilder().body(new byte[0]).build();
    };
  }

  private Request withHeaders(Request request, Client client) {
    Map<String, Collection<String>> headers = new LinkedHashMap<>(request.headers());
    String bearer = token.get();
    if (bearer != null && !bearer.trim().isEmpty()) headers.put("Authorization", authorization(bearer.trim()));
    String trace = traceparent.get();
    if (trace != null) headers.put("traceparent", Collections.singleton(trace));
    headers.computeIfPresent(USER, (name, values) -> user(values.iterator().next(), client));
    return Request.create(
        request.httpMethod(), request.url(), headers, request.body(), request.charset(), request.requestTemplate());
  }

  /** Checked here, since the HTTP client's own complaint would quote the secret. */
  private static Collection<String> authorization(String bearer) {
    if (TOKEN.matcher(bearer).matches()) return Collections.singleton("Bearer " + bearer);
    throw new IllegalArgumentException("The API key or token must be printable ASCII, without spaces or \"Bearer\".");
  }

  /**
   * The id comes percent-encoded, since Feign's header template drops a last comma. The gateway reads UTF-8; most
   * clients would send "?" instead, and the wrong name would go on the record.
   */
  private static Collection<String> user(String encoded, Client client) {
    String id = UriUtils.decode(encoded, UTF_8);
    if (LOST_IN_HEADER.matcher(id).find()) {
      throw new IllegalArgumentException("A decider's id cannot hold control characters or outer spaces.");
    }
    // In newer versions of Feign, the default is Client.Default's superclass.
    boolean isDefault = client instanceof Client.Default || client.getClass() == Client.Default.class.getSuperclass();
    boolean sendsUtf8 = isDefault && Charset.defaultCharset().equals(UTF_8);
    if (sendsUtf8 || ASCII.matcher(id).matches()) return Collections.singleton(id);
    throw new IllegalArgumentException(
        "A decider's id that is not ASCII needs Feign's default HTTP client and -Dfile.encoding=UTF-8.");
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
