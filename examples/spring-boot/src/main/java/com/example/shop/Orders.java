package com.example.shop;

import jakarta.validation.constraints.NotBlank;
import jakarta.validation.constraints.NotNull;
import jakarta.validation.constraints.Positive;
import java.math.BigDecimal;
import java.util.HashMap;
import java.util.Map;
import org.springframework.http.HttpStatus;
import org.springframework.stereotype.Service;
import org.springframework.web.server.ResponseStatusException;

/** The shop's books, in memory. A real service keeps a refund and its key in one database transaction. */
@Service
class Orders {
  record Order(long orderId, String customerId, String item, String status, BigDecimal total, BigDecimal refunded) {}

  record Refund(@NotNull Long orderId, @NotBlank String customerId, @NotNull @Positive BigDecimal amount) {}

  private record Receipt(Refund refund, Order order) {}

  private final Map<Long, Order> orders = new HashMap<>();
  private final Map<String, Receipt> receipts = new HashMap<>();

  Orders() {
    // As doubles, these two ids are the same number.
    save(new Order(9007199254740993L, "alice", "Espresso machine", "delivered",
        new BigDecimal("899.00"), BigDecimal.ZERO));
    save(new Order(9007199254740992L, "bob", "Grinder", "shipped", new BigDecimal("120.00"), BigDecimal.ZERO));
  }

  synchronized Order find(long orderId, String customerId) {
    Order order = orders.get(orderId);
    if (order != null && order.customerId().equals(customerId)) return order;
    throw new ResponseStatusException(HttpStatus.NOT_FOUND, "This customer has no such order.");
  }

  synchronized Order refund(Refund refund, String idempotencyKey) {
    Receipt receipt = receipts.computeIfAbsent(idempotencyKey, key -> new Receipt(refund, pay(refund)));
    if (receipt.refund().equals(refund)) return receipt.order();
    throw new ResponseStatusException(HttpStatus.CONFLICT, "This Idempotency-Key belongs to another refund.");
  }

  private Order pay(Refund refund) {
    Order order = find(refund.orderId(), refund.customerId());
    BigDecimal refunded = order.refunded().add(refund.amount());
    if (refunded.compareTo(order.total()) > 0) {
      throw new ResponseStatusException(HttpStatus.CONFLICT, "That is more than is left to refund.");
    }
    return save(new Order(order.orderId(), order.customerId(), order.item(), order.status(), order.total(), refunded));
  }

  private Order save(Order order) {
    orders.put(order.orderId(), order);
    return order;
  }
}
