package bench;

import io.agentscope.core.ReActAgent;
import io.agentscope.core.agent.RuntimeContext;
import io.agentscope.core.event.TextBlockDeltaEvent;
import io.agentscope.core.model.transport.HttpTransportConfig;
import io.agentscope.core.model.transport.OkHttpTransport;
import io.agentscope.core.tool.Tool;
import io.agentscope.core.tool.ToolParam;
import io.agentscope.core.tool.Toolkit;
import io.agentscope.extensions.model.openai.OpenAIChatModel;
import io.agentscope.extensions.redis.state.RedisAgentStateStore;
import java.net.URI;
import java.util.Map;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import redis.clients.jedis.JedisPooled;

/** AgentScope-Java's ReAct agent behind WebFlux, with its state in Redis. */
@SpringBootApplication
@RestController
public class Peer {
  record Turn(String session_id, String content) {
    RuntimeContext context() {
      return RuntimeContext.builder().userId("bench").sessionId(session_id).build();
    }
  }

  public static class Orders {
    @Tool(name = "query_order_by_id", description = "Look up an order by its id.")
    public Map<String, String> query(@ToolParam(name = "order_id") String id) {
      return Map.of("order_id", id, "status", "shipped", "eta", "2027-01-05");
    }
  }

  // Two agents, so that a blocking query does not pay for a streamed reply.
  private final ReActAgent blocking = agent(false);
  private final ReActAgent streaming = agent(true);

  private static ReActAgent agent(boolean stream) {
    var transport = new OkHttpTransport(HttpTransportConfig.builder().maxIdleConnections(256).build());
    var model = OpenAIChatModel.builder()
        .baseUrl(System.getenv("UPSTREAM_URL"))
        .apiKey("unused")
        .modelName("bench-model")
        .httpTransport(transport)
        .stream(stream)
        .build();
    var toolkit = new Toolkit();
    toolkit.registerTool(new Orders());
    var redis = new JedisPooled(URI.create(System.getenv("REDIS_URL")));
    redis.getPool().setMaxTotal(64);
    redis.getPool().setMaxIdle(64);
    return ReActAgent.builder()
        .name("support")
        .sysPrompt("You are a customer service agent for an online shop.")
        .model(model)
        .toolkit(toolkit)
        .stateStore(RedisAgentStateStore.builder().jedisClient(redis).build())
        .maxIters(5)
        .build();
  }

  @PostMapping("/agent/query")
  Mono<Map<String, String>> query(@RequestBody Turn turn) {
    var context = turn.context();
    return blocking.call(turn.content(), context)
        .map(reply -> Map.of("session_id", turn.session_id(), "content", reply.getTextContent()))
        .doOnTerminate(() -> blocking.clearStateCache(context));
  }

  @PostMapping(path = "/agent/stream", produces = "text/event-stream")
  Flux<Map<String, String>> stream(@RequestBody Turn turn) {
    var context = turn.context();
    return streaming.streamEvents(turn.content(), context)
        .ofType(TextBlockDeltaEvent.class)
        .map(event -> Map.of("type", "delta", "text", event.getDelta()))
        .doOnTerminate(() -> streaming.clearStateCache(context));
  }

  public static void main(String[] args) {
    SpringApplication.run(Peer.class, args);
  }
}
