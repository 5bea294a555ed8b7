package io.agentgateway.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import feign.Param;
import java.io.UnsupportedEncodingException;
import java.net.URLEncoder;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Base64;
import java.util.regex.Pattern;

/** Keeps callers' ids intact on their way through Feign's templates. Public only because Feign instantiates these. */
public final class Ids {
  private static final Pattern PLAIN_KEY = Pattern.compile("[\\w.:/@=+-]{1,256}");

  private Ids() {}

  /** Feign by itself takes "a%20b" as already encoded. */
  public static final class InUrl implements Param.Expander {
    @Override
    public String expand(Object id) {
      return inUrl(required(id.toString(), "An id"));
    }
  }

  /** HTTP clients turn what they cannot encode into "?", which would make two keys one. Such a key is hashed. */
  public static final class AsKey implements Param.Expander {
    @Override
    public String expand(Object value) {
      String key = required(value.toString(), "An idempotency key");
      if (PLAIN_KEY.matcher(key).matches()) return key;
      try {
        return Base64.getEncoder().encodeToString(MessageDigest.getInstance("SHA-256").digest(key.getBytes(UTF_8)));
      } catch (NoSuchAlgorithmException impossible) {
        throw new IllegalStateException(impossible);
      }
    }
  }

  static String inUrl(String id) {
    try {
      return URLEncoder.encode(id, "UTF-8").replace("+", "%20").replace("*", "%2A").replace(".", "%2E");
    } catch (UnsupportedEncodingException impossible) {
      throw new IllegalStateException(impossible);
    }
  }

  static String required(String value, String name) {
    if (value == null || value.isEmpty()) throw new IllegalArgumentException(name + " must not be null or empty.");
    return value;
  }
}
