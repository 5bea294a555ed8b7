package bench;

import dev.langchain4j.agent.tool.P;
import dev.langchain4j.agent.tool.Tool;
import dev.langchain4j.data.message.ChatMessageDeserializer;
import dev.langchain4j.data.message.ChatMessageSerializer;
import dev.langchain4j.http.client.jdk.JdkHttpClient;
import dev.langchain4j.http.client.jdk.JdkHttpClientBuilder;
import dev.langchain4j.memory.chat.MessageWindowChatMemory;
import dev.langchain4j.model.openai.OpenAiChatModel;
import dev.langchain4j.model.openai.OpenAiStreamingChatModel;
import dev.langchain4j.service.AiServices;
import dev.langchain4j.service.MemoryId;
import dev.langchain4j.service.SystemMessage;
import dev.langchain4j.service.TokenStream;
import dev.langchain4j.service.UserMessage;
import dev.langchain4j.service.memory.ChatMemoryAccess;
import dev.langchain4j.store.memory.chat.InMemoryChatMemoryStore;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.util.Map;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.mvc.method.annotation.SseEmitter;
import redis.clients.jedis.JedisPooled;

/** A LangChain4j AI service behind Spring MVC. A turn reads its history from Redis once, and writes it once. */
@SpringBootApplication
@RestController
public class Peer {
  record Turn(String session_id, String content) {}

  @SystemMessage("You are a customer service agent for an online shop.")
  interface Support extends ChatMemoryAccess {
    String answer(@MemoryId String session, @UserMessage String content);

    TokenStream stream(@MemoryId String session, @UserMessage String content);
  }

  public static class Orders {
    @Tool(name = "query_order_by_id", value = "Look up an order by its id.")
    public Map<String, String> query(@P("The order's id") String order_id) {
      return Map.of("order_id", order_id, "status", "shipped", "eta", "2027-01-05");
    }
  }

  private final String upstream = System.getenv("UPSTREAM_URL");
  private final JedisPooled redis = new JedisPooled(URI.create(System.getenv("REDIS_URL")));
  private final InMemoryChatMemoryStore turns = new InMemoryChatMemoryStore();
  private final Support support = AiServices.builder(Support.class)
      .chatModel(OpenAiChatModel.builder().httpClientBuilder(http()).baseUrl(upstream).modelName("bench-model").build())
      .streamingChatModel(
          OpenAiStreamingChatModel.builder().httpClientBuilder(http()).baseUrl(upstream).modelName("bench-model").build())
      .tools(new Orders())
      .chatMemoryProvider(id -> MessageWindowChatMemory.builder().id(id).maxMessages(200).chatMemoryStore(turns).build())
      .build();

  Peer() {
    redis.getPool().setMaxTotal(64);
    redis.getPool().setMaxIdle(64);
  }

  private static JdkHttpClientBuilder http() {
    return JdkHttpClient.builder().httpClientBuilder(HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1));
  }

  private void load(String session) {
    var stored = redis.get(session);
    if (stored != null) turns.updateMessages(session, ChatMessageDeserializer.messagesFromJson(stored));
  }

  private void save(String session) {
    redis.setex(session, 86_400, ChatMessageSerializer.messagesToJson(turns.getMessages(session)));
    support.evictChatMemory(session);
    turns.deleteMessages(session);
  }

  @PostMapping("/agent/query")
  Map<String, String> query(@RequestBody Turn turn) {
    load(turn.session_id());
    var content = support.answer(turn.session_id(), turn.content());
    save(turn.session_id());
    return Map.of("session_id", turn.session_id(), "content", content);
  }

  @PostMapping("/agent/stream")
  SseEmitter stream(@RequestBody Turn turn) {
    var events = new SseEmitter();
    load(turn.session_id());
    support.stream(turn.session_id(), turn.content())
        .onPartialResponse(text -> {
          try {
            events.send(Map.of("type", "delta", "text", text));
          } catch (IOException error) {
            events.completeWithError(error);
          }
        })
        .onCompleteResponse(reply -> {
          save(turn.session_id());
          events.complete();
        })
        .onError(events::completeWithError)
        .start();
    return events;
  }

  public static void main(String[] args) {
    SpringApplication.run(Peer.class, args);
  }
}
