package io.agentgateway.client;

import com.fasterxml.jackson.databind.BeanDescription;
import com.fasterxml.jackson.databind.JavaType;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.introspect.BeanPropertyDefinition;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.util.ClassUtil;
import java.lang.reflect.Field;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Instant;
import java.time.LocalDate;
import java.time.OffsetDateTime;
import java.util.HashSet;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;

/** Makes a JSON Schema from what Jackson would bind, so that a valid answer always fits its class. */
final class Schemas {
  private static final ClassValue<ObjectNode> CACHE = new ClassValue<ObjectNode>() {
    @Override
    protected ObjectNode computeValue(Class<?> type) {
      ObjectNode schema = schemaOf(Json.MAPPER.constructType(type), type.getSimpleName(), new HashSet<>());
      if (schema.path("type").asText().equals("object")) return schema;
      throw refusal(type.getSimpleName(), "is not an object. Make it a field of a class");
    }
  };

  private Schemas() {}

  static JsonNode of(Class<?> type) {
    return CACHE.get(type);
  }

  private static ObjectNode schemaOf(JavaType type, String path, Set<JavaType> enclosing) {
    Class<?> raw = type.isPrimitive() ? ClassUtil.wrapperType(type.getRawClass()) : type.getRawClass();
    if (raw == String.class) return typed("string");
    if (raw == Boolean.class) return typed("boolean");
    if (raw == Short.class) return typed("integer").put("minimum", Short.MIN_VALUE).put("maximum", Short.MAX_VALUE);
    if (raw == Integer.class) {
      return typed("integer").put("minimum", Integer.MIN_VALUE).put("maximum", Integer.MAX_VALUE);
    }
    if (raw == Long.class || raw == BigInteger.class) return typed("integer");
    if (raw == Double.class || raw == Float.class || raw == BigDecimal.class) return typed("number");
    if (raw == UUID.class) return typed("string").put("format", "uuid");
    if (raw == LocalDate.class) return typed("string").put("format", "date");
    if (raw == Instant.class || raw == OffsetDateTime.class) return typed("string").put("format", "date-time");
    if (raw == Object.class || raw == JsonNode.class) return Json.MAPPER.createObjectNode();
    if (type.isEnumType()) return typed("string").set("enum", Json.MAPPER.valueToTree(raw.getEnumConstants()));
    if (type.isContainerType()) {
      ObjectNode content = schemaOf(type.getContentType(), path + "[]", enclosing);
      if (!type.isMapLikeType()) return typed("array").set("items", content);
      if (type.getKeyType().hasRawClass(String.class)) return typed("object").set("additionalProperties", content);
    }
    if (type.isAbstract() || raw.getName().startsWith("java.")) {
      throw refusal(path, "is a " + type.toCanonical() + ", which has no schema here. Use another type");
    }
    if (!enclosing.add(type)) throw refusal(path, "contains itself. Flatten it");
    ObjectNode schema = objectOf(type, path, enclosing);
    enclosing.remove(type);
    return schema;
  }

  private static ObjectNode objectOf(JavaType type, String path, Set<JavaType> enclosing) {
    BeanDescription bean = Json.MAPPER.getDeserializationConfig().introspect(type);
    ObjectNode schema = typed("object").put("additionalProperties", false);
    ObjectNode properties = schema.putObject("properties");
    ArrayNode required = schema.putArray("required");
    for (BeanPropertyDefinition property : bean.findProperties()) {
      if (!property.couldDeserialize()) continue;
      ObjectNode value = schemaOf(property.getPrimaryType(), path + "." + property.getName(), enclosing);
      if (isNullable(property)) allowNull(value);
      String description = property.getMetadata().getDescription();
      if (description != null) value.put("description", description);
      properties.set(property.getName(), value);
      required.add(property.getName());
    }
    if (required.isEmpty()) throw refusal(path, "has no properties that Jackson can set. Add public fields or setters");
    return schema;
  }

  /** Any library's run-time annotation of that name, on the field. */
  private static boolean isNullable(BeanPropertyDefinition property) {
    for (Field field : property.getPrimaryMember().getDeclaringClass().getDeclaredFields()) {
      if (!field.getName().equals(property.getInternalName())) continue;
      return Stream.concat(Stream.of(field.getAnnotations()), Stream.of(field.getAnnotatedType().getAnnotations()))
          .anyMatch(annotation -> annotation.annotationType().getSimpleName().equals("Nullable"));
    }
    return false;
  }

  private static void allowNull(ObjectNode schema) {
    JsonNode type = schema.get("type");
    if (type != null) schema.putArray("type").add(type).add("null");
    if (schema.has("enum")) ((ArrayNode) schema.get("enum")).addNull();
  }

  private static ObjectNode typed(String type) {
    return Json.MAPPER.createObjectNode().put("type", type);
  }

  private static IllegalArgumentException refusal(String path, String problem) {
    return new IllegalArgumentException(path + " " + problem + ", or give Query.outputSchema a schema of your own.");
  }
}
