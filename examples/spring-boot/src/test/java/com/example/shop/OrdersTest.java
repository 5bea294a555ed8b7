package com.example.shop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.example.shop.Orders.Refund;
import java.math.BigDecimal;
import org.junit.jupiter.api.Test;
import org.springframework.web.server.ResponseStatusException;

class OrdersTest {
  private static final long ORDER = 9007199254740993L;
  private final Orders orders = new Orders();

  @Test
  void paysARepeatedRefundOnce() {
    Refund refund = new Refund(ORDER, "alice", BigDecimal.TEN);
    orders.refund(refund, "key");
    orders.refund(refund, "key");

    assertThrows(ResponseStatusException.class, () -> orders.refund(new Refund(ORDER, "alice", BigDecimal.ONE), "key"));
    assertEquals(BigDecimal.TEN, orders.find(ORDER, "alice").refunded());
  }

  @Test
  void refusesAnotherCustomerAndMoreThanTheTotal() {
    assertThrows(ResponseStatusException.class, () -> orders.refund(new Refund(ORDER, "bob", BigDecimal.ONE), "a"));
    assertThrows(
        ResponseStatusException.class, () -> orders.refund(new Refund(ORDER, "alice", new BigDecimal(900)), "b"));
  }
}
