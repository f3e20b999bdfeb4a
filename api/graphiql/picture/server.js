import { getNamedType } from "graphql";
import { KINDS } from "./kinds.js";

export const MOST_BOXES = 1000;

/** The picture's own queries, sent with the headers of the operation that it draws. */
export function serverFor(transport, schema, headers) {
  async function ask(query, variables) {
    const { body, status } = await transport.send({ query, variables, headers });
    if (!body?.data) throw new Error(body?.errors?.[0].message ?? `The server answered ${status}.`);
    return body;
  }

  /** The selection on one entity. Each variable is given as [type, value]. */
  async function select(type, id, selection, variables = {}) {
    const isRoot = type === "Query";
    const all = Object.entries(isRoot ? variables : { ...variables, entity: ["ID!", id] });
    const declared = all.map(([name, [type]]) => `$${name}: ${type}`).join(", ");
    const fields = isRoot ? selection : `node(id: $entity) { ... on ${type} { ${selection} } }`;
    const values = Object.fromEntries(all.map(([name, [, value]]) => [name, value]));
    const { data, errors } = await ask(`query Picture(${declared}) { ${fields} }`, values);
    if (errors) throw new Error(errors[0].message);
    if (!isRoot && !data.node) throw new Error("It no longer exists.");
    return isRoot ? data : data.node;
  }

  /** The graph that a field gives for these arguments, as boxes and arrows. */
  async function walk({ ownerType, ownerId, name, args }) {
    const field = schema.getType(ownerType).getFields()[name];
    const kind = KINDS[getNamedType(field.type).name];
    const values = { ...args, maxNodes: Math.min(args.maxNodes ?? MOST_BOXES, MOST_BOXES) };
    const given = field.args.filter((arg) => arg.name in values);
    const passed = given.map((arg) => `${arg.name}: $${arg.name}`).join(", ");
    const variables = Object.fromEntries(given.map((arg) => [arg.name, [arg.type, values[arg.name]]]));
    const { graph } = await select(ownerType, ownerId, `graph: ${name}(${passed}) { ${kind.selection} }`, variables);
    return { noun: kind.noun, cut: Boolean(graph.truncated), ...kind.read(graph, { ownerType, name, args }) };
  }

  return { ask: async (query, variables) => (await ask(query, variables)).data, select, walk };
}
