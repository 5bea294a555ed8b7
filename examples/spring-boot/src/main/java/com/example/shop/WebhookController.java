package com.example.shop;

import io.agentgateway.client.WebhookEvent;
import io.agentgateway.client.WebhookException;
import io.agentgateway.client.WebhookVerifier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.http.ProblemDetail;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;

@RestController
class WebhookController {
  private static final Logger log = LoggerFactory.getLogger(WebhookController.class);

  private final WebhookVerifier verifier;

  WebhookController(WebhookVerifier verifier) {
    this.verifier = verifier;
  }

  /** Takes bytes, since those are what was signed. An event can come twice; its id tells. */
  @PostMapping("/gateway/webhooks")
  void receive(@RequestHeader HttpHeaders headers, @RequestBody byte[] body) {
    WebhookEvent event = verifier.verify(headers::getFirst, body);
    if (event.getType().equals("approval.requested")) {
      log.info("Approval {} waits for a manager", event.getApproval().getId());
    }
  }

  @ExceptionHandler
  ProblemDetail refused(WebhookException error) {
    return ProblemDetail.forStatusAndDetail(HttpStatus.UNAUTHORIZED, error.getMessage());
  }
}
