// Only Relay's compiler reads this file.

graphql`
  query PlansQuery {
    assets(filter: { origin: VIRTUAL, search: "relay" }, first: 10) @connection(key: "Plans_assets") {
      __id
      edges { node { name } }
    }
  }
`;

graphql`
  mutation PlansCreateMutation($name: String!, $connections: [ID!]!) {
    virtualAssetCreate(input: { name: $name }) {
      assetEdge @appendEdge(connections: $connections) { node { id name impact { id } } }
    }
  }
`;

graphql`
  mutation PlansDeleteMutation($id: ID!, $connections: [ID!]!) {
    virtualAssetDelete(id: $id) { deletedIds @deleteEdge(connections: $connections) }
  }
`;

graphql`
  mutation PlansRestoreMutation($id: ID!, $connections: [ID!]!) {
    virtualRestore(id: $id) { assetEdge @appendEdge(connections: $connections) { node { name } } }
  }
`;

graphql`
  fragment Plans_impact on Impact
  @refetchable(queryName: "PlansImpactQuery")
  @argumentDefinitions(first: { type: "Int", defaultValue: 5 }, after: { type: "String" }) {
    assets(first: $first, after: $after) @connection(key: "Plans_impact_assets") { totalCount edges { node { name } } }
  }
`;
