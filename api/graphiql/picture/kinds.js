// For each type that can be drawn: what to select, and how to read that as boxes and arrows.
import { counted } from "../words.js";
import { FAILURES, failuresOf } from "./failures.js";

const ASSET = `id name label kind origin archivedAt system { name } health { overdue } ${FAILURES}`;
const LINK = "id origin jobCount source { id } target { id }";
const PLACE = "depth hasMoreUpstream hasMoreDownstream";

export const KINDS = {
  LineageGraph: {
    noun: "asset",
    selection: `truncated nodes { ${PLACE} asset { ${ASSET} } } links { ${LINK} stale lastSeenAt }`,
    read: ({ nodes, links }, { args }) => ({
      boxes: nodes.map((node) => ({ ...assetBox(node.asset, args.view), ...place(node) })),
      arrows: links.map((link) => linkArrow("Link", link)),
    }),
  },

  SystemGraph: {
    noun: "system",
    selection: `truncated links { ${LINK} }
      nodes { ${PLACE} internalJobCount system { id name origin assetCount technology { name } } }`,
    read: ({ nodes, links }, { ownerType }) => ({
      // The map of all systems has no base, though each is at depth 0.
      boxes: nodes.map((node) => ({
        ...systemBox(node),
        ...place(node),
        base: node.depth === 0 && ownerType !== "Query",
      })),
      arrows: links.map((link) => linkArrow("SystemLink", link)),
    }),
  },

  ColumnGraph: {
    noun: "column",
    selection: `truncated nodes { depth hasMore column { id name asset { ${ASSET} } } }
      relations { sourceAsset { id } sourceColumn targetAsset { id } targetColumn type direct masking description
        job { id origin } }`,
    read: ({ nodes, relations }, { name: direction, args }) => ({
      boxes: nodes.map(({ column, depth, hasMore }) => ({
        ...columnBox(column, args.view),
        base: depth === 0,
        more: { [direction]: hasMore },
      })),
      arrows: columnArrows(nodes, relations),
    }),
  },

  Path: {
    noun: "asset",
    selection: `links { id origin jobCount stale lastSeenAt source { ${ASSET} } target { ${ASSET} } }`,
    read(paths, { args }) {
      const links = paths.flatMap((path) => path.links);
      const assets = links.flatMap((link) => [link.source, link.target]);
      const boxOf = (asset) => ({ ...assetBox(asset, args.view), base: asset.id === links[0].source.id, more: {} });
      return { boxes: unique(assets).map(boxOf), arrows: unique(links).map((link) => linkArrow("Link", link)) };
    },
  },
};

const unique = (entities) => [...new Map(entities.map((each) => [each.id, each])).values()];

function place({ depth, hasMoreUpstream, hasMoreDownstream }) {
  return { base: depth === 0, more: { upstream: hasMoreUpstream, downstream: hasMoreDownstream } };
}

function assetBox(asset, view) {
  const archivedLater = view?.asOf && new Date(asset.archivedAt) > new Date(view.asOf);
  return {
    type: "Asset",
    id: asset.id,
    name: asset.name,
    title: asset.label,
    caption: asset.system?.name ?? "No system",
    virtual: asset.origin === "VIRTUAL",
    archived: Boolean(asset.archivedAt) && !archivedLater,
    // Health is today's, and says nothing of the past.
    ...(!view?.asOf && healthOf(asset)),
  };
}

function healthOf(asset) {
  const { failedJobs, failedChecks, warnings } = failuresOf(asset);
  const failed = failedJobs.length > 0 || failedChecks.length > 0;
  return { healthId: asset.id, failed, warned: !failed && warnings.length > 0, overdue: asset.health.overdue };
}

function columnBox({ id, name, asset }, view) {
  const table = assetBox(asset, view);
  return { ...table, type: "Column", id, name: `${asset.name}.${name}`, title: name, subtitle: table.title };
}

function systemBox({ system: { id, name, origin, technology, assetCount }, internalJobCount }) {
  const caption = [technology?.name, counted(assetCount, "asset")].filter(Boolean).join(" · ");
  const title = technology ? name.replace(/^[\w+]+:\/\/(?=.)/, "") : name;
  const subtitle = internalJobCount > 0 ? counted(internalJobCount, "internal job") : null;
  const inside = { type: "SystemLink", source: id, target: id, jobCount: internalJobCount };
  return { type: "SystemOfRecord", id, name, title, subtitle, caption, inside, virtual: origin === "VIRTUAL" };
}

function linkArrow(type, { id, source, target, origin, ...facts }) {
  return { type, id, source: source.id, target: target.id, virtual: origin === "VIRTUAL", ...facts };
}

/** One arrow for each pair of columns. A relation with no target column reaches every column of its target. */
function columnArrows(nodes, relations) {
  const byAsset = Map.groupBy(
    nodes.map((node) => node.column),
    (column) => column.asset.id,
  );
  const drawn = (asset, name) => (byAsset.get(asset.id) ?? []).filter((each) => name === null || each.name === name);
  const crossings = relations.flatMap((relation) =>
    drawn(relation.sourceAsset, relation.sourceColumn).flatMap((source) =>
      drawn(relation.targetAsset, relation.targetColumn).map((target) => ({ source, target, relation })),
    ),
  );
  return [...Map.groupBy(crossings, ({ source, target }) => `${source.id}>${target.id}`)].map(([id, between]) => {
    const relations = between.map((each) => each.relation);
    const jobs = unique(relations.map((relation) => relation.job));
    return {
      type: "ColumnRelation",
      id,
      source: between[0].source.id,
      target: between[0].target.id,
      virtual: jobs.every((job) => job.origin === "VIRTUAL"),
      indirect: relations.every((relation) => relation.direct === false),
      jobCount: jobs.length,
      jobs,
      relations,
    };
  });
}
