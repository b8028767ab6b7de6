import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import insert, select

from dicom_node.errors import CannotStart
from dicom_node.ledger.database import MIGRATIONS, Ledger
from dicom_node.ledger.schema import Base, Case, Slice
from tests.studies import small_ctpa, small_film
from tests.ward import Ward


@pytest.fixture(params=["sqlite", "postgresql"])
def ledger(request, tmp_path):
    embedded = request.param == "sqlite"
    ledger = Ledger(
        f"sqlite:///{tmp_path}/ledger" if embedded else request.getfixturevalue("postgresql").new_database()
    )
    yield ledger
    ledger.engine.dispose()


def differences(ledger):
    with ledger.engine.connect() as connection:
        return compare_metadata(MigrationContext.configure(connection), Base.metadata)


def test_the_migrations_build_the_schema_that_the_code_uses(ledger):
    ledger.upgrade()
    ledger.upgrade()
    assert differences(ledger) == []
    with ledger.engine.begin() as connection:
        connection.exec_driver_sql("ALTER TABLE cases DROP COLUMN excuses")
    assert [difference[0] for difference in differences(ledger)] == ["add_column"]


def test_a_ledger_of_the_first_revision_keeps_its_cases(ledger, tmp_path):
    (ward := Ward(tmp_path)).receive(small_film())
    with ward.ledger.read() as session:
        case = session.execute(select(Case.__table__)).one()
    (settings := Config()).set_main_option("script_location", str(MIGRATIONS))
    with ledger.engine.begin() as connection:
        settings.attributes["connection"] = connection
        command.upgrade(settings, "0001")
        connection.execute(insert(Case), case._asdict())
    assert differences(ledger)
    ledger.upgrade()
    assert differences(ledger) == []
    with ledger.read() as session:
        assert session.execute(select(Case.__table__)).all() == [case]


def test_a_ledger_from_a_newer_release_is_left_alone(ledger):
    ledger.upgrade()
    with ledger.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(CannotStart, match="newer hilum"):
        ledger.upgrade()


def test_slices_are_numbered_past_32_bits(postgresql, tmp_path):
    ward = Ward(tmp_path, database_url=postgresql.new_database())
    with ward.ledger.engine.begin() as connection:
        connection.exec_driver_sql(f"ALTER SEQUENCE slices_id_seq RESTART {2**31 - 1}")
    ward.receive(*small_ctpa()[:2])
    assert max(row.id for row in ward.rows(Slice)) == 2**31
