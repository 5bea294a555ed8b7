package io.agentgateway.client;

import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/** A document in a knowledge base. */
@Wire
public final class StoredDocument {
  private String id;
  private String title;
  private String url;
  private Map<String, Object> metadata = Collections.emptyMap();
  private String status;
  private String error;
  private String errorMessage;
  private int chunks;
  private Integer pages;
  private List<Map<String, Object>> unread = Collections.emptyList();
  private Instant updatedAt;

  public String getId() { return id; }
  public String getTitle() { return title; }
  public String getUrl() { return url; }
  public Map<String, Object> getMetadata() { return metadata; }

  /** Of the latest upload: queued, processing, ready or failed. */
  public String getStatus() { return status; }

  public String getError() { return error; }
  public String getErrorMessage() { return errorMessage; }
  public int getChunks() { return chunks; }
  public Integer getPages() { return pages; }

  /** The pages whose text is missing, each with its page and reason. */
  public List<Map<String, Object>> getUnread() { return unread; }

  public Instant getUpdatedAt() { return updatedAt; }

  public boolean isReady() { return "ready".equals(status); }
  public boolean isPending() { return "queued".equals(status) || "processing".equals(status); }
}
