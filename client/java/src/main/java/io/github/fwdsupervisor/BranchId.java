package io.github.fwdsupervisor;

import java.util.Base64;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.transaction.xa.Xid;

/**
 * One database's branch of an XA transaction. As text it is the id of the supervisor's record, which outlives the app:
 * {@code xa:DATABASE:FORMAT_GLOBAL_BRANCH}, whose last part is the gid that PostgreSQL shows.
 */
record BranchId(String database, int format, String global, String branch) implements Xid {
  private static final String BASE64 = "((?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)";
  private static final Pattern TEXT = Pattern.compile("xa:(.*):(-?\\d{1,10})_" + BASE64 + "_" + BASE64, Pattern.DOTALL);

  static BranchId of(String database, Xid xid) {
    Base64.Encoder base64 = Base64.getEncoder();
    return new BranchId(database, xid.getFormatId(),
        base64.encodeToString(xid.getGlobalTransactionId()), base64.encodeToString(xid.getBranchQualifier()));
  }

  static Optional<BranchId> parse(String id) {
    Matcher parts = TEXT.matcher(id);
    return parts.matches()
        ? Optional.of(new BranchId(parts.group(1), (int) Long.parseLong(parts.group(2)), parts.group(3), parts.group(4)))
        : Optional.empty();
  }

  /** What all branches of a transaction have in common. */
  String transaction() {
    return format + "_" + global;
  }

  @Override
  public int getFormatId() {
    return format;
  }

  @Override
  public byte[] getGlobalTransactionId() {
    return Base64.getDecoder().decode(global);
  }

  @Override
  public byte[] getBranchQualifier() {
    return Base64.getDecoder().decode(branch);
  }

  @Override
  public String toString() {
    return "xa:" + database + ":" + transaction() + "_" + branch;
  }
}
