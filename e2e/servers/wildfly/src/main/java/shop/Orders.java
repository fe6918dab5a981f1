package shop;

/** What a remote client calls. */
public interface Orders {
  String order(String id) throws Exception;
}
