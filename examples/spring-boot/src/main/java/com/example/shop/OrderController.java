package com.example.shop;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.example.shop.Orders.Order;
import com.example.shop.Orders.Refund;
import io.swagger.v3.oas.annotations.Operation;
import jakarta.validation.Valid;
import java.security.MessageDigest;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.ModelAttribute;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

/** An ordinary REST API that knows nothing of agents. Its method names and summaries become the tools'. */
@RestController
class OrderController {
  private final Orders orders;
  private final byte[] authorization;

  OrderController(Orders orders, @Value("${shop.tool-token}") String token) {
    this.orders = orders;
    this.authorization = ("Bearer " + token).getBytes(UTF_8);
  }

  /** Runs before each route here, in place of whatever guards your internal APIs. */
  @ModelAttribute
  void authenticate(@RequestHeader(name = "Authorization", defaultValue = "") String given) {
    if (!MessageDigest.isEqual(authorization, given.getBytes(UTF_8))) {
      throw new ResponseStatusException(HttpStatus.UNAUTHORIZED);
    }
  }

  @Operation(summary = "Look up one of the customer's orders, with what has been refunded.")
  @GetMapping("/orders/{orderId}")
  Order getOrder(@PathVariable long orderId, @RequestParam String customerId) {
    return orders.find(orderId, customerId);
  }

  @Operation(summary = "Refund an amount of an order, in dollars.")
  @PostMapping("/refunds")
  Order refundOrder(@Valid @RequestBody Refund refund, @RequestHeader("Idempotency-Key") String idempotencyKey) {
    return orders.refund(refund, idempotencyKey);
  }
}
