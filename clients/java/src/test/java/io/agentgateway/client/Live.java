package io.agentgateway.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import feign.Client;
import feign.Feign;
import feign.Util;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.util.UUID;

/** The gateway and scripted model that test/integration/java-client.spec.ts starts. The *IT classes need them. */
final class Live {
  static final String URL = System.getenv("GATEWAY_URL");
  static final String KEY = System.getenv("GATEWAY_API_KEY");
  static final Client HTTP = new Client.Default(null, null);

  private Live() {}

  static AgentGateway through(Feign.Builder builder) {
    return new AgentGateway(new GatewayFeign().apiKey(KEY).configure(builder).target(GatewayApi.class, URL));
  }

  /** Tells one test's model calls, refunds and gate from another's. */
  static String newTag() {
    return UUID.randomUUID().toString();
  }

  /** Lets the model go on with a message that starts with "slow" or "stream". */
  static void openGate(String tag) { control("open/" + tag); }

  static int modelCalls(String tag) { return Integer.parseInt(control("model-calls/" + tag)); }

  /** The bodies that the refund tool received, one a line. */
  static String refunds(String tag) { return control("refunds/" + tag); }

  private static String control(String path) {
    try (InputStream body = URI.create(System.getenv("CONTROL_URL") + "/" + path).toURL().openStream()) {
      return new String(Util.toByteArray(body), UTF_8);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
