package io.agentgateway.client;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The signature below was made by the standardwebhooks package, which the gateway signs with. */
class WebhookVerifierTest {
  private static final long SENT_AT = 1_800_000_000L;
  private static final String BODY = "{\"type\":\"run.finished\",\"data\":{\"content\":\"已退款\"}}";
  private static final String SIGNATURE = "v1,y+TM9JFe5M0veMAE6Tcf19CCtsXJiaAnjttw/COn+ck=";
  private final Map<String, String> headers = new HashMap<>();

  @BeforeEach
  void sign() {
    headers.put("webhook-id", "msg_1");
    headers.put("webhook-timestamp", String.valueOf(SENT_AT));
    headers.put("webhook-signature", SIGNATURE);
  }

  private WebhookEvent verify(String secret, long now, String body) {
    Clock clock = Clock.fixed(Instant.ofEpochSecond(now), ZoneOffset.UTC);
    return new WebhookVerifier(secret, Duration.ofMinutes(5), clock).verify(headers::get, body.getBytes(UTF_8));
  }

  @ParameterizedTest
  @ValueSource(strings = {"a secret", "whsec_YSBzZWNyZXQ="})
  void acceptsEitherSpellingOfTheSecretAndAnyOneOfTheSignatures(String secret) {
    headers.put("webhook-signature", "v1,b2xk v2,bmV3 " + SIGNATURE);
    WebhookEvent event = verify(secret, SENT_AT + 300, BODY);
    assertEquals("msg_1", event.getId());
    assertEquals("已退款", event.getRun().getContent());
    assertNull(event.getApproval());
  }

  @Test
  void refusesAnotherSecretBodyOrTime() {
    assertThrows(WebhookException.class, () -> verify("another", SENT_AT, BODY));
    assertThrows(WebhookException.class, () -> verify("a secret", SENT_AT, BODY + " "));
    assertThrows(WebhookException.class, () -> verify("a secret", SENT_AT + 301, BODY));
    assertThrows(WebhookException.class, () -> verify("a secret", SENT_AT - 301, BODY));
  }

  @ParameterizedTest
  @ValueSource(strings = {"webhook-id", "webhook-timestamp", "webhook-signature"})
  void refusesAChangedOrMissingHeader(String name) {
    for (String value : Arrays.asList("1800000001", "soon", "", null)) {
      headers.put(name, value);
      assertThrows(WebhookException.class, () -> verify("a secret", SENT_AT, BODY));
    }
  }
}
