package io.agentgateway.client;

import java.util.Collections;
import java.util.List;
import java.util.function.Supplier;

/** One knowledge base, from {@link AgentGateway#knowledge}. It retries as its gateway does. Thread-safe. */
public final class Knowledge {
  private final GatewayApi api;
  private final String name;
  private final String userId;
  private final Supplier<Call> calls;

  Knowledge(GatewayApi api, String name, String userId, Supplier<Call> calls) {
    this.api = api;
    this.name = name;
    this.userId = userId;
    this.calls = calls;
  }

  public SearchResult search(Search search) {
    return calls.get().send(() -> api.search(name, search.userId(userId)));
  }

  /** Adds or replaces a document, and returns once it is searchable. Throws with its error when it cannot be read. */
  public StoredDocument put(Document document) {
    return await(submit(document).getId());
  }

  /** Returns once the document is stored and queued. */
  public StoredDocument submit(Document document) {
    return calls.get().send(() -> api.submitDocument(name, document.id(), document));
  }

  /** The same for many texts, in one request. */
  public List<StoredDocument> submitAll(List<Document> texts) {
    if (texts.stream().anyMatch(Document::isFile)) throw new IllegalArgumentException("Submit each file by itself.");
    return calls.get().send(() -> api.submitDocuments(name, Collections.singletonMap("documents", texts))).getItems();
  }

  /** Returns once a submitted document is searchable. Throws with its error when it cannot be read. */
  public StoredDocument await(String id) {
    StoredDocument document = calls.get().poll(() -> api.getDocument(name, required(id)), StoredDocument::isPending);
    if (document.isReady()) return document;
    throw GatewayException.local(document.getError(), document.getErrorMessage(), null, null);
  }

  /** The document, whatever its status. */
  public StoredDocument get(String id) {
    return calls.get().send(() -> api.getDocument(name, required(id)));
  }

  public Page<StoredDocument> list(Filter filter) {
    return calls.get().send(() -> api.listDocuments(name, filter));
  }

  /** Also when there is no such document. */
  public void delete(String id) {
    calls.get().send(() -> {
      api.deleteDocuments(name, Collections.singletonMap("ids", Collections.singletonList(required(id))));
      return null;
    });
  }

  private static String required(String id) {
    return Ids.required(id, "id");
  }
}
