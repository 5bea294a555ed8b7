package io.agentgateway;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.ai.chat.messages.AssistantMessage;
import org.springframework.ai.chat.messages.SystemMessage;
import org.springframework.ai.chat.messages.UserMessage;
import org.springframework.ai.openai.OpenAiChatModel;
import org.springframework.ai.openai.OpenAiChatOptions;
import org.springframework.ai.openai.api.OpenAiApi;

@Timeout(60)
class SpringAiTest {
  // Spring Boot's starter sets this temperature unless told otherwise.
  private final OpenAiChatModel model =
      OpenAiChatModel.builder()
          .openAiApi(
              OpenAiApi.builder().baseUrl(System.getenv("GATEWAY_URL")).apiKey(System.getenv("GATEWAY_API_KEY")).build())
          .defaultOptions(OpenAiChatOptions.builder().model("orders").temperature(0.7).build())
          .build();

  private String stream(String words) {
    return model.stream(words).collect(Collectors.joining()).block(Duration.ofSeconds(60));
  }

  @Test
  void holdsAConversation() {
    assertEquals(
        "4 messages, 你好",
        model.call(
            new SystemMessage("Be brief."), new UserMessage("one"), new AssistantMessage("Yes?"), new UserMessage("count")));
  }

  @Test
  void streams() {
    assertEquals("2 messages, 你好", stream("count"));
  }

  @Test
  void failsAStreamThatHasNoWholeAnswer() {
    var failure = assertThrows(RuntimeException.class, () -> stream("approval spring"));
    assertTrue(failure.getMessage().contains("ERROR"), failure.getMessage());
  }

  @Test
  void retriesByItself() {
    assertEquals("Refunded.", model.call("flaky spring"));
  }
}
