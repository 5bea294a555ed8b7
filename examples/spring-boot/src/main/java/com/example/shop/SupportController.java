package com.example.shop;

import io.agentgateway.client.AgentGateway;
import io.agentgateway.client.Approval;
import io.agentgateway.client.Decision;
import io.agentgateway.client.Filter;
import io.agentgateway.client.GatewayException;
import io.agentgateway.client.Query;
import io.agentgateway.client.Run;
import jakarta.validation.Valid;
import jakarta.validation.constraints.NotBlank;
import jakarta.validation.constraints.NotNull;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.http.ProblemDetail;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;

/** What the shop's pages call. X-Customer and X-Manager stand in for your login: never trust them as this does. */
@RestController
@RequestMapping("/support")
class SupportController {
  private static final Logger log = LoggerFactory.getLogger(SupportController.class);

  /** The page makes up a messageId for each message, so that a double click is one turn. */
  record Question(@NotBlank String text, String messageId) {}

  record Verdict(@NotNull Boolean approve, String reason) {}

  record Answer(String status, String text) {
    Answer(Run run) {
      this(run.getStatus(), run.isWaiting() ? "A colleague will look at this shortly." : run.getContent());
    }
  }

  private final AgentGateway gateway;

  SupportController(AgentGateway gateway) {
    this.gateway = gateway;
  }

  @PostMapping("/messages")
  Answer ask(@RequestHeader("X-Customer") String customer, @Valid @RequestBody Question question) {
    Query query = Query.of(question.text()).sessionId("support/" + customer).idempotencyKey(question.messageId());
    return new Answer(gateway.forUser(customer).ask(query));
  }

  @GetMapping("/approvals")
  List<Approval> approvals() {
    return gateway.listApprovals(Filter.all()).getItems();
  }

  @PostMapping("/approvals/{id}")
  Answer decide(
      @PathVariable String id, @RequestHeader("X-Manager") String manager, @Valid @RequestBody Verdict verdict) {
    Decision decision = verdict.approve() ? Decision.approve() : Decision.deny();
    return new Answer(gateway.forUser(manager).decide(id, decision.reason(verdict.reason())));
  }

  /** The gateway's 401 is about our key, and is no business of the customer's. */
  @ExceptionHandler
  ProblemDetail failed(GatewayException error) {
    log.warn("The gateway call failed: {}", error.getMessage());
    int status =
        error.getStatus() == 404 || error.getStatus() == 409 ? error.getStatus() : error.isRetryable() ? 503 : 502;
    ProblemDetail problem = ProblemDetail.forStatus(status);
    problem.setDetail(error.getError());
    problem.setProperty("traceId", error.getTraceId());
    return problem;
  }
}
