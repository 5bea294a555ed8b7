package io.agentgateway.client;

import java.util.Collections;
import java.util.Map;

/** A passage of a document. */
@Wire
public final class Source {
  private String knowledge;
  private String documentId;
  private String title;
  private Integer page;
  private String url;
  private String text;
  private double score;
  private Map<String, Object> metadata = Collections.emptyMap();

  /** The name of its knowledge base. */
  public String getKnowledge() { return knowledge; }

  public String getDocumentId() { return documentId; }
  public String getTitle() { return title; }

  /** Null when the document has no pages. */
  public Integer getPage() { return page; }

  public String getUrl() { return url; }
  public String getText() { return text; }

  /** Higher is better, within one search of one base. */
  public double getScore() { return score; }

  /** The document's, in a search result. Empty in a run's sources. */
  public Map<String, Object> getMetadata() { return metadata; }
}
