package io.agentgateway.client;

/** A knowledge base, as the caller's tenant sees it. */
@Wire
public final class KnowledgeBase {
  private String name;
  private String description;
  private boolean shared;
  private boolean writable;
  private long documents;
  private long pending;
  private long failed;
  private long chunks;

  public String getName() { return name; }
  public String getDescription() { return description; }
  public boolean isShared() { return shared; }
  public boolean isWritable() { return writable; }
  public long getDocuments() { return documents; }
  public long getPending() { return pending; }
  public long getFailed() { return failed; }
  public long getChunks() { return chunks; }
}
