// An answer holds only what its author selected, which is seldom enough to draw. So the picture asks for each graph
// again, and needs to know whose graph it is. To learn that, it marks the operation: beside each field that gives a
// graph, it selects the id and name of the field's owner. The server then works out aliases, fragments and lists.
import {
  TypeInfo,
  getArgumentValues,
  getNamedType,
  getOperationAST,
  getVariableValues,
  parse,
  print,
  separateOperations,
  validate,
  visit,
  visitWithTypeInfo,
} from "graphql";
import { KINDS } from "./kinds.js";

const OWNER_ID = /^_pictureOwner(\d+)$/;
const OWNER_NAME = "_pictureOwnerName";
const OWNER_ASSET = "_pictureOwnerAsset";

/** The marked request and its graph fields; null if the request is not valid or has none. */
export function mark(schema, request) {
  try {
    return markOperation(schema, request);
  } catch {
    // It goes out as it is, and the server says what is wrong with it.
    return null;
  }
}

function markOperation(schema, request) {
  const document = parse(request.query);
  const operation = getOperationAST(document, request.operationName);
  if (!operation || validate(schema, document).length) return null;
  const variables = getVariableValues(schema, operation.variableDefinitions, request.variables ?? {}).coerced;
  if (!variables) return null;

  const fields = [];
  const types = new TypeInfo(schema);
  function leave(node) {
    if (!Object.hasOwn(KINDS, getNamedType(types.getType()).name)) return;
    const field = {
      key: (node.alias ?? node.name).value,
      ownerType: types.getParentType().name,
      name: node.name.value,
      args: getArgumentValues(types.getFieldDef(), node, variables),
    };
    return withOwner(node, field, fields.push(field) - 1, operation.operation === "query");
  }
  const used = separateOperations(document)[operation.name?.value ?? ""];
  const marked = visit(used, visitWithTypeInfo(types, { Field: { leave } }));
  return fields.length ? { type: operation.operation, fields, request: { ...request, query: print(marked) } } : null;
}

function withOwner(node, field, number, skipGraph) {
  // Many columns have one name.
  const asset = field.ownerType === "Column" ? `${OWNER_ASSET}: asset { label }` : "";
  const owner =
    field.ownerType === "Query"
      ? `_pictureOwner${number}: __typename`
      : `_pictureOwner${number}: id ${OWNER_NAME}: name ${asset}`;
  // Skipped and not removed, so that its variables and fragments stay in use.
  const graph = `... @skip(if: ${skipGraph}) { ${print(node)} }`;
  const conditions = node.directives.map(print).join(" ");
  return parse(`{ ... ${conditions} { ${owner} ${graph} } }`).definitions[0].selectionSet.selections[0];
}

/** Removes the marks from the data, and returns where each graph lies in it and whose it is. */
export function takeMarks(data, fields) {
  const walks = new Map();
  function search(value, path) {
    if (value === null || typeof value !== "object") return;
    for (const [key, inner] of Object.entries(value)) {
      const field = fields[key.match(OWNER_ID)?.[1]];
      if (field) {
        const ownerName = [value[OWNER_ASSET]?.label, value[OWNER_NAME]].filter(Boolean).join(".");
        const walk = { ...field, ownerId: inner, ownerName, path: [...path, field.key] };
        walks.set(walk.path.join("."), walk);
        delete value[key];
      } else {
        search(inner, [...path, key]);
      }
    }
    delete value[OWNER_NAME];
    delete value[OWNER_ASSET];
  }
  search(data, []);
  return [...walks.values()];
}
