package com.example.shop;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.agentgateway.client.Query;
import io.agentgateway.client.Run;
import jakarta.validation.Valid;
import jakarta.validation.constraints.NotBlank;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.amqp.core.Queue;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.support.AmqpHeaders;
import org.springframework.amqp.support.converter.Jackson2JsonMessageConverter;
import org.springframework.amqp.support.converter.MessageConverter;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Profile;
import org.springframework.http.HttpStatus;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

/** Hands a batch of tickets to the agent through RabbitMQ, and collects the answers as they come. */
@Profile("rabbitmq")
@RestController
@RequestMapping("/support/batch")
class BatchController {
  private static final String TASKS = "agent.task.queue";
  private static final String RESULTS = "agent.result.queue";

  record Ticket(@NotBlank String id, @NotBlank String customer, @NotBlank String text) {}

  /** The gateway's envelope. */
  record Result(int code, String error, Run data) {}

  record Outcome(String status, String text) {}

  private final Map<String, Outcome> outcomes = new ConcurrentHashMap<>();
  private final RabbitTemplate rabbit;
  private final String key;

  BatchController(RabbitTemplate rabbit, @Value("${shop.gateway-key}") String key) {
    this.rabbit = rabbit;
    this.key = key;
  }

  /** Returns once the broker has every ticket. After a failure, send the whole batch again. */
  @PostMapping
  @ResponseStatus(HttpStatus.ACCEPTED)
  void submit(@RequestBody List<@Valid Ticket> tickets) {
    rabbit.invoke(channel -> {
      for (Ticket ticket : tickets) {
        channel.convertAndSend(TASKS, Query.of(ticket.text()).userId(ticket.customer()), message -> {
          message.getMessageProperties().setMessageId(ticket.id()); // one id is one run, however often it is sent
          message.getMessageProperties().setHeader("Authorization", "Bearer " + key);
          return message;
        });
      }
      channel.waitForConfirmsOrDie(30_000);
      return null;
    });
  }

  /** A result can come more than once. */
  @RabbitListener(queues = RESULTS)
  void collect(Result result, @Header(AmqpHeaders.CORRELATION_ID) String ticketId) {
    Run run = result.data();
    outcomes.put(
        ticketId, result.code() == 0 ? new Outcome(run.getStatus(), run.getContent()) : new Outcome(result.error(), null));
  }

  @GetMapping
  Map<String, Outcome> outcomes() {
    return outcomes;
  }

  @Profile("rabbitmq")
  @Configuration
  static class Setup {
    @Bean
    MessageConverter jsonConverter(ObjectMapper mapper) {
      return new Jackson2JsonMessageConverter(mapper);
    }

    /** Declared here too, since the broker drops what is sent to a queue that the gateway has not made yet. */
    @Bean
    Queue tasks() {
      return new Queue(TASKS);
    }

    @Bean
    Queue results() {
      return new Queue(RESULTS);
    }
  }
}
