import { useEffect, useState } from "react";

/** Loads a connection page by page, and gives all its items so far to `children`. */
export function Pages({ load, empty, children }) {
  const [{ nodes, pageInfo, loading, error }, setState] = useState({ nodes: [], loading: true });

  async function loadMore() {
    setState({ nodes, pageInfo, loading: true });
    try {
      const page = await load(pageInfo?.endCursor);
      setState({ nodes: [...nodes, ...page.nodes], pageInfo: page.pageInfo });
    } catch (error) {
      setState({ nodes, pageInfo, error });
    }
  }
  useEffect(() => void loadMore(), []);

  const hasMore = pageInfo?.hasNextPage;
  return (
    <>
      {nodes.length > 0 && children(nodes)}
      {loading && <p className="quiet">Loading…</p>}
      {error && <p role="alert">{error.message}</p>}
      {!loading && !error && !hasMore && nodes.length === 0 && <div className="quiet">{empty}</div>}
      {!loading && hasMore && (
        <button className="link" onClick={loadMore}>
          Show more
        </button>
      )}
    </>
  );
}
