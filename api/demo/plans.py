"""What the shop's people have added: billing is moving to a new platform, and a model that no pipeline reports."""

from api.demo import datasets as data
from api.demo.events import Dataset
from domain.access import Caller, Role
from domain.catalog.entities import Asset, Job, QualifiedName, Tag
from domain.catalog.ids import id_of, public_id
from domain.editing.spreadsheets import HEADER, read_csv
from domain.identity.assets import AssetKind
from domain.limits import Limits
from domain.lineage.walk import Direction
from persistence.database import Transaction
from persistence.editing.annotations import annotate
from persistence.editing.assets import LinkTo, create_asset
from persistence.editing.edit import Edit
from persistence.editing.jobs import create_job, set_relations
from persistence.editing.systems import create_system
from persistence.reads.assets import assets_by_name

_PLATFORM = "New billing platform"


class Planner:
    def __init__(self, db: Transaction) -> None:
        self._db = db

    async def edit(self, action: str) -> Edit:
        return await Edit.begin(self._db, Caller("billing-migration", Role.EDITOR), action, Limits())

    async def real(self, dataset: Dataset) -> str:
        name = QualifiedName(dataset.namespace, dataset.name)
        return id_of((await assets_by_name(self._db, [name]))[name])

    async def table(self, name: str, description: str) -> str:
        given = {"name": name, "description": description}
        number, _ = await create_asset(await self.edit("virtualAssetCreate"), given, _PLATFORM, None)
        return public_id(Asset, number)

    async def job(self, source: str, target: str, name: str, description: str, *rows: str) -> None:
        number = await create_job(await self.edit("virtualJobCreate"), source, target, name, description)
        drafts = read_csv("\n".join([",".join(HEADER), *rows]), Limits())
        edit = await self.edit("virtualJobImportColumnRelations")
        await set_relations(edit, public_id(Job, number), None, drafts, overwrite=False)


async def plan_migration(db: Transaction) -> None:
    plan = Planner(db)
    platform = {"name": _PLATFORM, "description": "Takes over from the billing database."}
    await create_system(await plan.edit("virtualSystemCreate"), platform)
    notes = await plan.table("credit_notes", "One row for each refund, in cents.")
    balances = await plan.table("order_balances", "What has been paid back on each order.")
    refunds, raw_refunds = await plan.real(data.refunds), await plan.real(data.raw_refunds)

    await plan.job(
        *(refunds, notes, "Move past refunds", "Runs once, on the day of the switch."),
        "refund_id,note_id,IDENTITY",
        "order_id,order_id,IDENTITY",
        "amount,amount_cents,TRANSFORMATION,amount * 100",
    )
    await plan.job(
        *(notes, balances, "Add up credit notes", "Kept up to date by the platform."),
        "order_id,order_id,GROUP_BY",
        "amount_cents,refunded_cents,AGGREGATION",
    )
    await plan.job(
        *(notes, raw_refunds, "Load credit notes", "Replaces load_warehouse.refunds."),
        "note_id,REFUND_ID,IDENTITY",
        "order_id,ORDER_ID,IDENTITY",
        "amount_cents,AMOUNT,TRANSFORMATION,amount_cents / 100",
    )
    await plan.job(
        *(refunds, raw_refunds, "Load only unmoved refunds", "Until the switch, so that none is counted twice."),
        "refund_id,REFUND_ID,IDENTITY",
        "order_id,ORDER_ID,IDENTITY",
        "amount,AMOUNT,IDENTITY",
        "refund_id,REFUND_ID,FILTER,Above the last id that was moved",
    )
    model = {"name": "Churn model", "description": "Trained by hand each quarter.", "kind": AssetKind.MODEL}
    trained_on = LinkTo(await plan.real(data.customer_value), Direction.DOWNSTREAM, "Train the churn model")
    await create_asset(await plan.edit("virtualAssetCreate"), model, None, trained_on)
    await annotate(await plan.edit("annotationSet"), refunds, None, {"tags": [Tag("retiring", "billing migration")]})
