package io.agentgateway.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.annotation.JsonValue;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;

/** Text or a file for a knowledge base. Immutable. It replaces the document of the same id, so a retry adds nothing. */
public final class Document {
  private final Map<String, Object> fields;
  private final String fileName;
  private final byte[] file;

  private Document(Map<String, Object> fields, String fileName, byte[] file) {
    this.fields = fields;
    this.fileName = fileName;
    this.file = file;
  }

  /** Plain text or Markdown. */
  public static Document ofText(String id, String text) {
    return new Document(withId(id), null, null).with("text", text);
  }

  public static Document ofFile(String id, byte[] bytes, String fileName) {
    return new Document(withId(id), Ids.required(fileName, "fileName"), bytes.clone());
  }

  public static Document ofFile(String id, Path file) throws IOException {
    return new Document(withId(id), file.getFileName().toString(), Files.readAllBytes(file));
  }

  public Document title(String title) { return with("title", title); }

  /** Where a reader finds the original. It is never fetched. */
  public Document url(String url) { return with("url", url); }

  /** Searches can filter by its top-level fields. */
  public Document metadata(Map<String, ?> metadata) {
    return with("metadata", Json.MAPPER.convertValue(metadata, Json.MAP));
  }

  @JsonValue
  Map<String, Object> fields() { return fields; }

  String id() { return (String) fields.get("id"); }
  boolean isFile() { return file != null; }

  /** As multipart/form-data. */
  byte[] form(String boundary) throws IOException {
    String part = "--" + boundary + "\r\nContent-Disposition: form-data; name=\"";
    StringBuilder head = new StringBuilder();
    for (Map.Entry<String, Object> field : fields.entrySet()) {
      Object value = field.getValue();
      if (value == null) continue;
      head.append(part).append(field.getKey()).append("\"\r\n\r\n");
      head.append(value instanceof String ? value : Json.MAPPER.writeValueAsString(value)).append("\r\n");
    }
    head.append(part).append("file\"; filename*=UTF-8''").append(Ids.inUrl(fileName)).append("\r\n\r\n");
    ByteArrayOutputStream form = new ByteArrayOutputStream();
    form.write(head.toString().getBytes(UTF_8));
    form.write(file);
    form.write(("\r\n--" + boundary + "--\r\n").getBytes(UTF_8));
    return form.toByteArray();
  }

  private static Map<String, Object> withId(String id) {
    return Collections.singletonMap("id", Ids.required(id, "id"));
  }

  private Document with(String name, Object value) {
    Map<String, Object> changed = new LinkedHashMap<>(fields);
    changed.put(name, value);
    return new Document(changed, fileName, file);
  }
}
