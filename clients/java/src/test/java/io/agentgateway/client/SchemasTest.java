package io.agentgateway.client;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyDescription;
import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.math.BigDecimal;
import java.util.Date;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class SchemasTest {
  @Retention(RetentionPolicy.RUNTIME)
  @interface Nullable {}

  enum Size { SMALL, @JsonProperty("x-large") HUGE }

  static class Line {
    public long sku;
  }

  static class Parcel {
    @JsonPropertyDescription("Who gets it") @JsonProperty("to_name") public String recipient;
    @Nullable public Size size;
    public List<Line> lines;
    public Map<String, BigDecimal> fees;
    @JsonIgnore public String secret;

    public int getLineCount() { return lines.size(); }
  }

  static class Tree {
    public List<Tree> children;
  }

  static class Legacy {
    public Date when;
  }

  @Test
  void describesWhatJacksonWouldBind() throws IOException {
    String properties = "{'to_name':{'type':'string','description':'Who gets it'},"
        + "'size':{'type':['string','null'],'enum':['SMALL','x-large',null]},"
        + "'lines':{'type':'array','items':{'type':'object','additionalProperties':false,"
        + "'properties':{'sku':{'type':'integer'}},'required':['sku']}},"
        + "'fees':{'type':'object','additionalProperties':{'type':'number'}}}";
    JsonNode schema = Schemas.of(Parcel.class);
    assertEquals(Json.MAPPER.readTree(properties.replace('\'', '"')), schema.get("properties"));
    assertEquals(4, schema.get("required").size());
  }

  @Test
  void namesWhatItCannotDescribe() {
    assertTrue(refusal(Tree.class).startsWith("Tree.children[] contains itself"));
    assertTrue(refusal(Legacy.class).startsWith("Legacy.when is a java.util.Date"));
    assertTrue(refusal(String.class).startsWith("String is not an object"));
  }

  private static String refusal(Class<?> type) {
    return assertThrows(IllegalArgumentException.class, () -> Schemas.of(type)).getMessage();
  }
}
