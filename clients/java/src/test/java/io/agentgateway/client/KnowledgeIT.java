package io.agentgateway.client;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Collections.singletonMap;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(90)
class KnowledgeIT {
  private final AgentGateway gateway = AgentGateway.connect(Live.URL, Live.KEY);
  private final Knowledge policies = gateway.knowledge("policies");
  private final String tag = Live.newTag();

  @Test
  void addsTextsSearchesThemAndGetsThemAsSources() {
    Document returns = Document.ofText("a/退货 1", "Returns are free.").title("Returns").url("https://shop.example/r");
    policies.submitAll(Arrays.asList(returns.metadata(singletonMap("year", 2030)), Document.ofText("b", "Returns, again.")));
    policies.await("a/退货 1");
    policies.await("b");
    List<Source> found = policies.search(Search.of("returns").topK(5).filter(singletonMap("year", 2030))).getItems();
    assertEquals(1, found.size());
    assertEquals(2030, found.get(0).getMetadata().get("year"));
    assertEquals("policies", gateway.listKnowledgeBases().get(0).getName());

    policies.delete("b");
    policies.delete("b");
    assertFalse(policies.list(Filter.all()).getItems().stream().anyMatch(one -> one.getId().equals("b")));
    Run run = gateway.ask(Query.of("returns " + tag).agent("librarian").sessionId(tag));
    Source source = run.getSources().get(0);
    assertEquals(
        Arrays.asList("policies", "a/退货 1", "Returns", "https://shop.example/r", "Returns are free."),
        Arrays.asList(source.getKnowledge(), source.getDocumentId(), source.getTitle(), source.getUrl(), source.getText()));
    assertNull(source.getPage());
    assertTrue(source.getScore() > 0);
    assertEquals(1, gateway.listMessages(tag, Filter.all()).getItems().get(1).getSources().size());
  }

  @Test
  void uploadsAFileAndReportsOneThatCannotBeRead() {
    Document file = Document.ofFile("terms", "保修期为两年。".getBytes(UTF_8), "条款 \"new\".txt");
    StoredDocument stored = policies.put(file.metadata(singletonMap("lang", "zh")));
    assertEquals("条款 \"new\".txt", stored.getTitle());
    assertEquals("zh", policies.get("terms").getMetadata().get("lang"));
    assertEquals("terms", policies.search(Search.of("保修")).getItems().get(0).getDocumentId());

    Document broken = Document.ofFile("broken", "%PDF-1.7 and no more".getBytes(UTF_8), "broken.pdf");
    GatewayException error = assertThrows(GatewayException.class, () -> policies.put(broken));
    assertEquals(policies.get("broken").getError(), error.getError());
    assertFalse(error.isRetryable());
  }

  @Test
  void listsMemoriesAndErasesTheirUser() {
    String user = "安/" + tag;
    Run run = gateway.forUser(user).ask(Query.of("remember " + tag).agent("librarian"));
    assertEquals("Likes tea.", gateway.listMemories(user).get(0).getText());
    assertThrows(IllegalArgumentException.class, () -> gateway.forUser("other").eraseUser(user));

    Erasure erasure = gateway.eraseUser(user);
    assertEquals(Arrays.asList(1, 1), Arrays.asList(erasure.getSessions(), erasure.getMemories()));
    assertTrue(gateway.listMemories(user).isEmpty());
    assertEquals("run_not_found", assertThrows(GatewayException.class, () -> gateway.getRun(run.getRunId())).getError());
  }
}
