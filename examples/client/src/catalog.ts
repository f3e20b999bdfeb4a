import type { ApolloClient } from "@apollo/client";
import { type AssetFilter, CatalogDocument, FindAssetDocument } from "./generated.js";

export async function findAsset(client: ApolloClient, namespace: string, name: string) {
  const { data } = await client.query({ query: FindAssetDocument, variables: { namespace, name } });
  if (!data?.assetByName) throw new Error(`There is no asset ${name} in ${namespace}`);
  return data.assetByName;
}

/** The list as it grows by a page, as under a "Show more" button. The cache joins the pages. */
export async function* growingCatalog(client: ApolloClient, filter: AssetFilter) {
  const query = client.watchQuery({ query: CatalogDocument, variables: { filter } });
  await query.refetch();
  while (true) {
    const assets = client.readQuery({ query: CatalogDocument, variables: { filter } })?.assets;
    if (!assets) return;
    yield assets;
    if (!assets.pageInfo.hasNextPage) return;
    await query.fetchMore({ variables: { after: assets.pageInfo.endCursor } });
  }
}
