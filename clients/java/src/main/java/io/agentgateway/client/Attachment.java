package io.agentgateway.client;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;

/** Media to send with a query, or that a run or a message holds. The gateway finds its type from the bytes. */
@Wire
public final class Attachment {
  private String id;
  private String type;
  private String mediaType;
  private String name;
  private Long size;
  private String url;
  private byte[] data;

  private Attachment() {}

  /** The name may be null. */
  public static Attachment of(byte[] bytes, String name) {
    Attachment attachment = new Attachment();
    attachment.data = bytes.clone();
    attachment.name = name;
    return attachment;
  }

  public static Attachment of(Path file) throws IOException {
    return of(Files.readAllBytes(file), file.getFileName().toString());
  }

  /** The gateway fetches it, once. */
  public static Attachment at(URI url) {
    Attachment attachment = new Attachment();
    attachment.url = url.toASCIIString();
    return attachment;
  }

  /** For {@link AgentGateway#download}. */
  public String getId() { return id; }

  /** image, audio, video or file. */
  public String getType() { return type; }

  public String getMediaType() { return mediaType; }
  public String getName() { return name; }

  /** In bytes. */
  public Long getSize() { return size; }

  public String getUrl() { return url; }
}
