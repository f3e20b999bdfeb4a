import type { ApolloClient, ObservableQuery } from "@apollo/client";
import { concatMap, distinctUntilChanged, filter, from, map, type Observable, switchMap } from "rxjs";
import {
  CanvasChangedDocument,
  CanvasDocument,
  type CanvasQuery,
  type CanvasQueryVariables,
  type Expansion,
  type GraphFragment,
} from "./generated.js";

/** The lineage around one asset. One query holds all that is open, so the server finds every link between the boxes. */
export class Canvas {
  /** What to draw, again whenever the cache changes it. */
  readonly graphs: Observable<GraphFragment>;
  private readonly query: ObservableQuery<CanvasQuery, CanvasQueryVariables>;
  private readonly expansions: Expansion[] = [];

  constructor(
    private readonly client: ApolloClient,
    id: string,
  ) {
    this.query = client.watchQuery({
      query: CanvasDocument,
      variables: { id, expand: [] },
      // A graph that was cached while nobody listened may be out of date.
      fetchPolicy: "network-only",
      nextFetchPolicy: "cache-first",
    });
    this.graphs = from(this.query).pipe(
      filter((result) => !result.loading),
      map((result) => {
        if (result.error) throw result.error;
        if (result.dataState !== "complete" || !result.data.asset) throw new Error(`There is no asset ${id}`);
        return result.data.asset.lineage;
      }),
    );
  }

  async expand(expansion: Expansion) {
    this.expansions.push(expansion);
    await this.query.setVariables({ ...this.query.variables, expand: [...this.expansions] });
  }

  /**
   * Keeps the canvas up to date while it is subscribed to, and emits the changed ids once it has caught up.
   * With `fireAtStart` it also catches up on what happened before the subscription began, or while the socket was down.
   */
  liveUpdates(): Observable<string[]> {
    return this.graphs.pipe(
      map((graph) => graph.nodes.map(({ asset }) => asset.id).sort()),
      distinctUntilChanged((before, after) => before.join() === after.join()),
      switchMap((assetIds) =>
        this.client.subscribe({ query: CanvasChangedDocument, variables: { assetIds }, fetchPolicy: "no-cache" }),
      ),
      concatMap(async ({ data, error }) => {
        if (error) throw error;
        await this.query.refetch();
        return data?.lineageChanged.assetIds ?? [];
      }),
    );
  }
}
