package io.github.fwdsupervisor.agent;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** Reads who is calling from the header that a gate has signed: "IP PORT SCHEME MAC". */
final class Origins {
  static final String HEADER = "Fwdsupervisor-Client";
  private static final String ALGORITHM = "HmacSHA256";
  private static final long KEY_SECONDS = 2;

  private final CountDownLatch keyAwaited = new CountDownLatch(1);
  private volatile byte[] key;

  record Origin(InetSocketAddress client, String scheme) {
    boolean isSecure() {
      return scheme.equals("https");
    }
  }

  /** The key comes over the link, since a JVM prints its options and many apps show their environment. */
  void setKey(String hex) {
    key = HexFormat.of().parseHex(hex);
    keyAwaited.countDown();
  }

  /** Returns null unless a gate of this supervisor wrote the header. */
  Origin verify(String header) throws GeneralSecurityException, UnknownHostException {
    if (!awaitKey()) {
      return origin("0.0.0.0", "0", "http"); // a client that is unknown must not pass for localhost
    }
    int end = header.lastIndexOf(' ');
    String claim = header.substring(0, Math.max(end, 0));
    Mac mac = Mac.getInstance(ALGORITHM);
    mac.init(new SecretKeySpec(key, ALGORITHM));
    if (!MessageDigest.isEqual(bytes(HexFormat.of().formatHex(mac.doFinal(bytes(claim)))), bytes(header.substring(end + 1)))) {
      return null;
    }
    String[] words = claim.split(" ");
    return origin(words[0], words[1], words[2]);
  }

  /** Only the first requests wait. */
  private boolean awaitKey() {
    if (key == null) {
      try {
        keyAwaited.await(KEY_SECONDS, TimeUnit.SECONDS);
        keyAwaited.countDown();
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
      }
    }
    return key != null;
  }

  private static Origin origin(String literal, String port, String scheme) throws UnknownHostException {
    return new Origin(new InetSocketAddress(InetAddress.getByName(literal), Integer.parseInt(port)), scheme);
  }

  private static byte[] bytes(String text) {
    return text.getBytes(StandardCharsets.ISO_8859_1);
  }
}
