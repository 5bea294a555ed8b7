package io.agentgateway.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.Clock;
import java.time.Duration;
import java.util.Base64;
import java.util.function.Function;
import java.util.stream.Stream;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** Checks the signature and age of a webhook, as Standard Webhooks defines them. Thread-safe. */
public final class WebhookVerifier {
  private static final String PREFIX = "whsec_";
  private static final String ALGORITHM = "HmacSHA256";

  private final SecretKeySpec key;
  private final Duration tolerance;
  private final Clock clock;

  /** Takes the secret as gateway.yaml has it, and accepts timestamps within five minutes of now. */
  public WebhookVerifier(String secret) {
    this(secret, Duration.ofMinutes(5), Clock.systemUTC());
  }

  public WebhookVerifier(String secret, Duration tolerance, Clock clock) {
    boolean encoded = Ids.required(secret, "The webhook secret").startsWith(PREFIX);
    byte[] bytes = encoded ? Base64.getDecoder().decode(secret.substring(PREFIX.length())) : secret.getBytes(UTF_8);
    this.key = new SecretKeySpec(bytes, ALGORITHM);
    this.tolerance = tolerance;
    this.clock = clock;
  }

  /**
   * @param headers looks a header up, as {@code request::getHeader} does
   * @param body the bytes as they arrived
   * @throws WebhookException if the gateway did not send this just now
   */
  public WebhookEvent verify(Function<String, String> headers, byte[] body) {
    String id = header(headers, "webhook-id");
    String timestamp = header(headers, "webhook-timestamp");
    String signatures = header(headers, "webhook-signature");
    if (!timestamp.matches("\\d{1,12}")) throw new WebhookException("webhook-timestamp is not a number of seconds.");
    if (Math.abs(clock.instant().getEpochSecond() - Long.parseLong(timestamp)) > tolerance.getSeconds()) {
      throw new WebhookException("webhook-timestamp is too far from now. Check both clocks.");
    }
    byte[] expected = sign(id + "." + timestamp + ".", body);
    if (Stream.of(signatures.split(" ")).noneMatch(given -> MessageDigest.isEqual(expected, given.getBytes(UTF_8)))) {
      throw new WebhookException("The signature does not match. Check the secret, and pass the body's own bytes.");
    }
    try {
      return Json.MAPPER.readValue(body, WebhookEvent.class).withId(id);
    } catch (IOException malformed) {
      throw new WebhookException("The body is signed, but is not an event.");
    }
  }

  private byte[] sign(String prefix, byte[] body) {
    try {
      Mac mac = Mac.getInstance(ALGORITHM);
      mac.init(key);
      mac.update(prefix.getBytes(UTF_8));
      return ("v1," + Base64.getEncoder().encodeToString(mac.doFinal(body))).getBytes(UTF_8);
    } catch (GeneralSecurityException impossible) {
      throw new IllegalStateException(impossible);
    }
  }

  private static String header(Function<String, String> headers, String name) {
    String value = headers.apply(name);
    if (value == null) throw new WebhookException("The " + name + " header is missing.");
    return value;
  }
}
