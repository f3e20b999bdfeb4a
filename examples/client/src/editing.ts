import type { ApolloClient } from "@apollo/client";
import { evict } from "./cache.js";
import { AddJobDocument, DeleteJobDocument, type RefusalFragment, type VirtualJobCreateInput } from "./generated.js";

/** What the user can mend: show each message beside its `field`. To Apollo such an answer is a success. */
export class Refused extends Error {
  constructor(readonly userErrors: RefusalFragment[]) {
    super(userErrors.map(({ message }) => message).join(" "));
  }
}

export async function addJob(client: ApolloClient, input: VirtualJobCreateInput) {
  const { data } = await client.mutate({ mutation: AddJobDocument, variables: { input } });
  const { job, userErrors } = data!.virtualJobCreate;
  if (userErrors.length || !job) throw new Refused(userErrors);
  return job;
}

/** `version` is the one that the user saw, so that a change made since is not lost. */
export async function deleteJob(client: ApolloClient, job: { id: string; version: number | null }) {
  const { data } = await client.mutate({
    mutation: DeleteJobDocument,
    variables: { id: job.id, expectedVersion: job.version },
    update: (cache, result) => evict(cache, result.data?.virtualJobDelete.deletedIds ?? []),
  });
  const { deletedIds, userErrors } = data!.virtualJobDelete;
  if (userErrors.length) throw new Refused(userErrors);
  return deletedIds;
}
