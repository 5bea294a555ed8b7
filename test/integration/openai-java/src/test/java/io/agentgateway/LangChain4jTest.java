package io.agentgateway;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.langchain4j.data.message.AiMessage;
import dev.langchain4j.data.message.SystemMessage;
import dev.langchain4j.data.message.UserMessage;
import dev.langchain4j.model.chat.response.ChatResponse;
import dev.langchain4j.model.chat.response.StreamingChatResponseHandler;
import dev.langchain4j.model.openai.OpenAiChatModel;
import dev.langchain4j.model.openai.OpenAiStreamingChatModel;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class LangChain4jTest {
  private final String url = System.getenv("GATEWAY_URL") + "/v1";
  private final String key = System.getenv("GATEWAY_API_KEY");
  private final OpenAiChatModel model = OpenAiChatModel.builder().baseUrl(url).apiKey(key).modelName("orders").build();

  private ChatResponse stream(String words) throws Exception {
    var outcome = new CompletableFuture<ChatResponse>();
    var handler =
        new StreamingChatResponseHandler() {
          public void onPartialResponse(String text) {}

          public void onCompleteResponse(ChatResponse response) {
            outcome.complete(response);
          }

          public void onError(Throwable error) {
            outcome.completeExceptionally(error);
          }
        };
    OpenAiStreamingChatModel.builder().baseUrl(url).apiKey(key).modelName("orders").build().chat(words, handler);
    return outcome.get(60, TimeUnit.SECONDS);
  }

  @Test
  void holdsAConversation() {
    var response =
        model.chat(
            SystemMessage.from("Be brief."), UserMessage.from("one"), AiMessage.from("Yes?"), UserMessage.from("count"));
    assertEquals("4 messages, 你好", response.aiMessage().text());
    assertEquals(15, response.tokenUsage().totalTokenCount());
  }

  @Test
  void streams() throws Exception {
    var response = stream("count");
    assertEquals("2 messages, 你好", response.aiMessage().text());
    assertEquals(15, response.tokenUsage().totalTokenCount());
  }

  @Test
  void failsAStreamThatHasNoWholeAnswer() {
    var failure = assertThrows(ExecutionException.class, () -> stream("approval langchain4j"));
    assertTrue(failure.getCause().getMessage().contains("approval_pending"));
  }

  @Test
  void retriesByItself() {
    assertEquals("Refunded.", model.chat("flaky langchain4j"));
  }
}
